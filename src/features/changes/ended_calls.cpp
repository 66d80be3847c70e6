#include "features/changes/ended_calls.hpp"

#include <thread>

#include "call/record.hpp"
#include "core/base/columns.hpp"
#include "core/op/names.hpp"
#include "core/store/records.hpp"
#include "sandbox/keeper/control.hpp"

namespace opkit {
namespace {

tl::unexpected<Error> still_running(const Context& context, const std::string& id,
                                    const std::vector<SandboxProcess>& processes) {
  constexpr std::size_t most_named = 3;
  constexpr std::size_t longest_line = 80;
  const std::string message = fmt::format("call {} is still running, and has changed files", id);
  if (processes.empty())
    return fail(Outcome::running, message, "wait for it or stop it, or give the id of another call");
  const Redactor redactor(context, {});
  Strings names;
  for (const auto& process : processes) {
    const std::string line = in_words(redactor.argv(process.argv));
    names.push_back(fmt::format("process {} ({})", process.pid, printable(utf8_head(line, longest_line))));
  }
  return fail(
      Outcome::running, message + ": " + list_some(names, most_named),
      fmt::format("wait for it, stop it with `opkit shell -c 'kill {}'`, or give the id of another call",
                  processes.front().pid));
}

// Only a call that left processes in the background has a record before it has ended.
bool has_answered(const Context& context, const std::string& id) {
  return !read_records(context, {.limit = 1, .id = id}).value_or(std::vector<Json>()).empty();
}

}  // namespace

Result<History> history_of_ended_calls(const Context& context, const ChangeQuery& query) {
  using namespace std::chrono_literals;
  for (const auto deadline = Clock::now() + 5s;; std::this_thread::sleep_for(20ms)) {
    auto history = History::read(context, query);
    if (!history || history->running_id().empty()) return history;
    const std::string& id = history->running_id();
    const auto processes = keeper::activity(context).value_or(keeper::Activity()).processes[id];
    // After `kill`, a call takes a moment to close its journal.
    if (!processes.empty() || Clock::now() > deadline || !has_answered(context, id))
      return still_running(context, id, processes);
  }
}

}  // namespace opkit
