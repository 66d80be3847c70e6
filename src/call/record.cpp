#include "call/record.hpp"

#include "call/result.hpp"
#include "call/standing.hpp"
#include "call/users_calls.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/op/names.hpp"
#include "core/output/redact.hpp"
#include "core/store/records.hpp"
#include "core/store/saved_output.hpp"
#include "core/store/saved_preview.hpp"
#include "core/store/secrets.hpp"
#include "core/store/upkeep.hpp"
#include "sandbox/policy/git_head.hpp"

namespace opkit {
namespace {

constexpr int record_version = 1;
constexpr std::size_t longest_recorded_text = 1000;
constexpr std::size_t most_recorded_argv = 16 * kib;
// More than is kept: what a cut leaves of a secret may no longer look like one.
constexpr std::size_t longest_examined_text = 8 * kib;

std::string cut_for_record(std::string shown, std::size_t full_size) {
  if (shown.size() <= longest_recorded_text && full_size <= longest_examined_text) return shown;
  return fmt::format("{}[... of {} bytes]", utf8_head(shown, longest_recorded_text), full_size);
}

Json recorded_grants(const CallPlan& plan, const Redactor& redactor) {
  const Json whole = plan.to_json();
  Json grants = Json::object();
  for (const char* key :
       {"effect", "read", "write", "network", "publish", "sockets", "pass_env", "secrets"}) {
    if (const Json& value = member(whole, key); !value.is_null() && value != false) grants[key] = value;
  }
  if (!plan.grants.sandbox) grants["sandbox"] = false;
  redactor.known().mask_strings(grants);
  return grants;
}

// A preview's list may be as long as its output.
void add_changes(Changes changes, const Redactor& redactor, Json& record) {
  constexpr std::size_t most_recorded_changes = 128;
  changes.omitted += changes.listed.size() - std::min(changes.listed.size(), most_recorded_changes);
  changes.listed.resize(std::min(changes.listed.size(), most_recorded_changes));
  redactor.known().mask_strings(record["changes"] = changes_json(changes));
  if (changes.omitted > 0) record["changes_omitted"] = changes.omitted;
}

Json preview_of(const CallResult& result, const Redactor& redactor) {
  Json preview{{"changes", changes_json(*result.changes)},
               {"changes_omitted", result.changes->omitted},
               {"diff", *result.changes->diff},
               {"notes", result.notes}};
  redactor.known().mask_strings(preview);
  return preview;
}

Secrets with_stored_secrets(Secrets secrets, const Result<Secrets>& stored) {
  // A shorter one that the call does not name would garble ordinary words.
  constexpr std::size_t shortest_stored = 4;
  for (const auto& [name, value] : stored.value_or(Secrets())) {
    if (value.size() >= shortest_stored && secrets.emplace(name, value).first->second != value)
      secrets.emplace("stored_" + name, value);
  }
  return secrets;
}

}  // namespace

Secrets with_callers_tokens(const Context& context, Secrets secrets) {
  constexpr std::size_t shortest_token = 8;
  for (const auto& [name, value] : context.environment) {
    if (value.size() >= shortest_token && looks_like_credential(name)) secrets.emplace(name, value);
  }
  return secrets;
}

Redactor::Redactor(const Context& context, const Secrets& secrets)
    : stored_(stored_secrets(context)),
      known_(with_stored_secrets(with_callers_tokens(context, secrets), stored_)) {}

std::string Redactor::text(std::string_view text) const {
  if (!stored_) return "[left out: " + stored_.error().message + ']';
  return cut_for_record(redact(utf8_head(known_.mask(text), longest_examined_text)), text.size());
}

Json Redactor::argv(const Strings& argv) const {
  if (!stored_) return Json::array({text({})});
  Strings words;
  for (std::size_t size = 0; words.size() < argv.size() && size <= most_recorded_argv;) {
    const std::string& word = argv[words.size()];
    words.emplace_back(utf8_head(known_.mask(word), longest_examined_text));
    size += std::min(word.size(), longest_recorded_text) + 3;
  }
  words = redact_words(words);
  for (std::size_t i = 0; i < words.size(); ++i)
    words[i] = cut_for_record(std::move(words[i]), argv[i].size());
  if (words.size() < argv.size()) words.push_back(fmt::format("[... {} more]", argv.size() - words.size()));
  return words;
}

Json argv_for_record(const Context& context, const Strings& argv, const Secrets& secrets) {
  return Redactor(context, secrets).argv(argv);
}

Recorder::Recorder(const Context& context, const CallSettings& options, std::string id)
    : context_(context), options_(options), id_(std::move(id)) {}

const std::string& Recorder::id() {
  if (id_.empty()) id_ = random_id();
  return id_;
}

bool Recorder::note_running(const Plan& plan, const Secrets& secrets) {
  constexpr Duration interval{200};
  if (is_settled_ || !context_.keeps_records || Clock::now() - last_look_ < interval) return false;
  last_look_ = Clock::now();
  if (!running_) {
    const CallResult so_far{.id = id(), .op = plan.op->name, .outcome = Outcome::running};
    running_.emplace(context_, record_of(so_far, &plan, Redactor(context_, secrets)));
  }
  is_settled_ = page_is_open(context_);
  return is_settled_;
}

CallResult Recorder::finish(CallResult result, std::string_view op, const Plan* plan,
                            const Secrets& secrets) {
  constexpr std::size_t longest_op_name = 64;
  result.id = id();
  result.op = to_utf8(utf8_head(op, longest_op_name));
  result.duration = std::chrono::duration_cast<Duration>(Clock::now() - start_);
  if (plan != nullptr && plan->standing)
    std::ranges::copy(plan->standing->notes, std::back_inserter(result.notes));
  Json moved = Json::object();
  for (const char* key : {withheld_key, missed_key}) {
    if (!result.details.contains(key)) continue;
    moved[key] = std::move(result.details[key]);
    result.details.erase(key);
  }
  if (!context_.keeps_records && result.message.empty() && result.hint.empty() && result.notes.empty())
    return result;
  const Redactor redactor(context_, secrets);
  result.message = redactor.known().mask(result.message);
  result.hint = redactor.known().mask(result.hint);
  for (auto& note : result.notes) note = redactor.known().mask(note);
  if (result.details.contains("allow")) redactor.known().mask_strings(result.details["allow"]);
  if (!context_.keeps_records) return result;
  Json record = record_of(result, plan, redactor);
  redactor.known().mask_strings(moved);
  record.update(moved);
  if (result.changes && result.changes->diff) save_preview(context_, id_, preview_of(result, redactor));
  const auto written = append_record(context_, record);
  running_.reset();
  is_settled_ = true;
  if (written) keep_state_bounded(context_);
  if (!written && written.error().message != result.message)
    result.notes.push_back("this call was not recorded: " + written.error().message);
  return result;
}

Json Recorder::record_of(const CallResult& result, const Plan* plan, const Redactor& redactor) const {
  Json record = object_for(16);
  record["v"] = record_version;
  record["id"] = result.id;
  record["time"] = format_time(time_);
  // Without a plan, the name may be anything that a caller typed.
  record["op"] = plan != nullptr ? result.op : redact(redactor.known().mask(result.op));
  record["outcome"] = traits(result.outcome).name;
  record["surface"] = options_.surface;
  record["duration_ms"] = result.duration.count();
  if (options_.mode != CallMode::run)
    record["mode"] = options_.mode == CallMode::dry_run ? "dry_run" : "preview";
  if (plan != nullptr && !plan->argv.empty())
    record["argv"] = redactor.argv(plan->recorded_argv.empty() ? plan->argv : plan->recorded_argv);
  if (result.exit_code) record["exit_code"] = *result.exit_code;
  if (result.sandbox) {
    const std::uint64_t printed = result.stdout_bytes + result.stderr_bytes;
    record["sandbox"] = name_of(*result.sandbox);
    record["output_bytes"] = printed;
    if (printed > 0 && exists(saved_output_path(context_, result.id, Stream::out)))
      record["output_saved"] = true;
  }
  const auto repository = plan != nullptr && plan->resolved_grants.repository
                              ? plan->resolved_grants.repository
                              : find_repository(context_.workspace);
  if (plan != nullptr && plan->op && !plan->op->handler)  // A lost job has left only its argv.

    record["grants"] = recorded_grants(shown_plan(context_, *plan), redactor);
  if (plan != nullptr && plan->standing)
    redactor.known().mask_strings(record["standing_grants"] = grants_json(context_, plan->standing->applied));
  if (plan != nullptr && is_users_call(*plan)) record[users_call_key] = true;
  if (result.changes) add_changes(*result.changes, redactor, record);
  for (const char* key :
       {"refused_writes", "refused_reads", "refused_hosts", "advised_grants", "pipe_failures"}) {
    if (result.details.contains(key)) redactor.known().mask_strings(record[key] = result.details[key]);
  }
  if (!result.message.empty()) record["message"] = redactor.text(result.message);
  if (const auto head = repository ? checked_out_commit(context_, *repository) : std::nullopt)
    record["head"] = *head;
  return record;
}

}  // namespace opkit
