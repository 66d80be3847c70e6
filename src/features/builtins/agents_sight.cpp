#include "features/builtins/agents_sight.hpp"

#include <algorithm>

#include "call/users_calls.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/store/records.hpp"
#include "features/jobs/job.hpp"
#include "sandbox/journal/journal.hpp"

namespace opkit {
namespace {

// A call that still runs has no record, and only its job or its journal gives its id away.
Result<Json> account_of(const Context& context, const std::string& id) {
  auto job = read_stored_job(context, id);
  if (job) return std::move(job->asked);
  if (job.error().outcome != Outcome::not_found) return fail(job.error());
  const auto records = read_records(context, {.limit = 1, .id = id});
  if (!records) return fail(records.error());
  if (!records->empty()) return records->front();
  return stored_journals(journals_folder(context)).and_then([&](const auto& journals) {
    const auto found = std::ranges::find(journals, id, &StoredJournal::call_id);
    return found != journals.end() ? found->header() : Result<Json>(Json());
  });
}

}  // namespace

Result<void> require_sight_of(const BuiltinCall& call, const std::string& id) {
  if (call.caller == Caller::owner || !is_id(id) || !call.context().keeps_records) return {};
  const auto account = account_of(call.context(), id);
  if (!account) return fail(account.error());
  if (member(*account, users_call_key) != true) return {};
  const Error refusal{Outcome::denied,
                      fmt::format("the user ran {} with grants that an agent does not have", id),
                      "ask the user for what you need of its output"};
  refuse_call(call.toolbox, "_output", refusal, call.settings);
  return fail(refusal);
}

}  // namespace opkit
