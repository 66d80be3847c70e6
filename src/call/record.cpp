#include "call/record.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "call/result.hpp"
#include "op/credentials.hpp"
#include "store/records.hpp"

namespace opkit {
namespace {

constexpr int record_version = 1;
constexpr std::size_t longest_recorded_text = 1000;
constexpr std::size_t most_recorded_argv = 16 * kib;

std::string recorded_text(const Masker& masker, std::string_view text) {
  std::string masked = masker.mask(text);
  if (masked.size() <= longest_recorded_text) return masked;
  return fmt::format("{}[... of {} bytes]", utf8_head(masked, longest_recorded_text), text.size());
}

Json recorded_argv(const Masker& masker, const Strings& argv) {
  Json words = Json::array();
  std::size_t size = 0;
  for (const auto& word : argv) {
    if (size > most_recorded_argv) {
      words.push_back(fmt::format("[... {} more]", argv.size() - words.size()));
      break;
    }
    words.push_back(recorded_text(masker, word));
    size += std::min(word.size(), longest_recorded_text) + 3;
  }
  return words;
}

}  // namespace

Secrets with_callers_tokens(const Site& site, Secrets secrets) {
  constexpr std::size_t shortest_token = 8;
  for (const auto& [name, value] : site.environment) {
    if (value.size() >= shortest_token && looks_like_credential(name)) secrets.emplace(name, value);
  }
  return secrets;
}

Json argv_for_record(const Site& site, const Strings& argv, const Secrets& secrets) {
  return recorded_argv(Masker(with_callers_tokens(site, secrets)), argv);
}

Recorder::Recorder(const Site& site, const CallOptions& options, std::string id)
    : site_(site), options_(options), id_(std::move(id)) {}

const std::string& Recorder::id() {
  if (id_.empty()) id_ = random_id();
  return id_;
}

CallResult Recorder::finish(CallResult result, std::string_view op, const Plan* plan,
                            const Secrets& secrets) {
  constexpr std::size_t longest_op_name = 64;
  result.id = id();
  result.op = to_utf8(utf8_head(op, longest_op_name));
  result.duration = std::chrono::duration_cast<Duration>(Clock::now() - start_);
  if (!site_.keeps_records) return result;
  const auto written = append_record(site_, record_of(result, plan, secrets));
  if (!written && written.error().message != result.message)
    result.notes.push_back("this call was not recorded: " + written.error().message);
  return result;
}

Json Recorder::record_of(const CallResult& result, const Plan* plan, const Secrets& secrets) const {
  const Masker masker(with_callers_tokens(site_, secrets));
  Json record = object_for(16);
  record["v"] = record_version;
  record["id"] = result.id;
  record["time"] = format_time(time_);
  record["op"] = masker.mask(result.op);
  record["outcome"] = traits(result.outcome).name;
  record["surface"] = options_.surface;
  record["duration_ms"] = result.duration.count();
  if (options_.mode != CallMode::run)
    record["mode"] = options_.mode == CallMode::dry_run ? "dry_run" : "preview";
  if (plan != nullptr && !plan->argv.empty()) record["argv"] = recorded_argv(masker, plan->argv);
  if (result.exit_code) record["exit_code"] = *result.exit_code;
  if (result.sandbox) record["sandbox"] = name_of(*result.sandbox);
  const auto repository =
      plan != nullptr && plan->reach.repository ? plan->reach.repository : find_repository(site_.workspace);
  if (const auto head = repository ? head_commit(*repository) : std::nullopt) record["head"] = *head;
  if (!result.message.empty()) record["message"] = recorded_text(masker, result.message);
  return record;
}

}  // namespace opkit
