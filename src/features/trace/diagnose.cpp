#include "features/trace/diagnose.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "features/trace/test_runs.hpp"

namespace opkit::trace {
namespace {

bool only_prepares(const Stage& stage) {
  return is_one_of(stage.program(), {"cd", "pushd", "popd", "export", "set", "unset", "source", ".", "echo",
                                     "printf", "mkdir", "true", "sleep"});
}

bool is_search(const Stage& stage) {
  return is_one_of(stage.program(),
                   {"grep", "egrep", "fgrep", "zgrep", "rg", "ag", "pgrep", "pidof", "which"}) ||
         (stage.program() == "command" && stage.has("-v")) || stage.name() == "git grep";
}

bool is_file_reader(const Stage& stage) {
  return is_one_of(stage.program(), {"cat", "head", "tail", "ls", "stat", "wc", "nl"});
}

bool is_filter(const Stage& stage) {
  return is_file_reader(stage) || is_search(stage) ||
         is_one_of(stage.program(),
                   {"tee", "sort", "uniq", "cut", "tr", "sed", "awk", "jq", "column", "less", "more"});
}

// A command that only looks at things.
bool only_looks(const Stage& stage) {
  return is_filter(stage) || only_prepares(stage) ||
         is_one_of(stage.program(),
                   {"find", "fd", "tree", "ps", "du", "df", "printenv", "seq", "yes", "date"});
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](auto phrase) { return contains(text, phrase); });
}

// Whether a short message says "there is no such thing", and not "I am broken".
bool tells_of_absence(const Call& call) {
  constexpr std::size_t longest_message = 400;
  const std::string_view text = trim(call.text);
  if (call.output_bytes > longest_message || contains(text, "\n")) return false;
  return !has_any(lower_case(text), {"command not found", ": not found", "tool", "method", "-3260", "module",
                                     "server", "session", "credential", "token", "auth", "config"}) &&
         has_any(text, {"Could not resolve to a", "Not Found", "not found", "No matches", "No results",
                        "no pull requests found", "no checks reported"});
}

// Only the last command's exit code is seen. One before it may have ended an `&&` chain, so the output
// must fit too.
bool is_benign_command(const Call& call, const std::vector<Stage>& stages) {
  const Stage& last = stages.back();
  const auto before = std::span(stages).first(stages.size() - 1);
  const int code = call.exit_code.value_or(0);
  const std::string_view text = trim(call.text);
  const bool fed = !before.empty() && before.back().piped;
  const bool surely_ran = fed || std::ranges::all_of(before, only_looks);
  if (code == 1 && is_search(last) && surely_ran && (text.empty() || text == "0")) return true;
  if (!std::ranges::all_of(before, only_prepares)) return false;
  if (is_one_of(last.program(), {"test", "["})) return code == 1 && text.empty();
  if (is_one_of(last.program(), {"diff", "cmp"}) ||
      (last.name() == "git diff" && (last.has("--quiet") || last.has("--exit-code"))))
    return code == 1 && !contains(text, "cd: ");
  constexpr int checks_pending = 8;
  if (code == checks_pending && last.name() == "gh pr checks") return true;
  if (is_file_reader(last)) {
    return text.starts_with(last.program()) && text.ends_with("No such file or directory") &&
           !contains(text, "\n");
  }
  return code == 1 && is_one_of(last.program(), {"gh", "glab"}) && tells_of_absence(call);
}

bool is_benign_tool(const Call& call) {
  if (call.outcome == Outcome::failed && call.exit_code == 1 && call.output_bytes == 0)
    return has_any(call.name, {"search", "grep", "find", "lookup", "match"});
  return call.name.starts_with("mcp__") && tells_of_absence(call);
}

// What follows `run` and gives the script its exit code instead. Empty where the run's own was 0.
std::string hider_of(std::span<const Stage> from_run, bool pipefail) {
  for (std::size_t at = 1; at < from_run.size(); ++at) {
    const Stage& next = from_run[at];
    const std::string_view sign = from_run[at - 1].piped ? "|" : next.after;
    if (sign == "&&" || (sign == "|" && pipefail)) continue;
    return fmt::format("{} {}", is_one_of(sign, {"|", "||", "&"}) ? sign : ";", next.name());
  }
  return {};
}

// A script that prints the run's exit code has not hidden it.
bool shows_exit_code(const Call& call, std::span<const Stage> from_run) {
  if (contains(call.command, "PIPESTATUS") || contains(call.command, "pipestatus")) return true;
  return from_run.size() > 1 && !from_run[0].piped &&
         std::ranges::any_of(from_run[1].words, [](const Word& word) { return contains(word.text, "$?"); });
}

// The runs that the failure can be of: each whose exit code is lost, else the last. Of a chain of `&&`,
// whose output ends with the failure, only the last is named.
std::vector<std::span<const Stage>> suspects_in(std::span<const Stage> stages, bool pipefail) {
  std::vector<std::span<const Stage>> hidden;
  std::span<const Stage> last;
  for (; !stages.empty(); stages = stages.subspan(1)) {
    if (!runs_tests(stages[0])) continue;
    last = stages;
    const bool chained = stages.size() > 1 && stages[1].after == "&&";
    if (!chained && !hider_of(stages, pipefail).empty()) hidden.push_back(stages);
  }
  if (hidden.empty() && !last.empty()) hidden.push_back(last);
  return hidden;
}

std::optional<Symptom> hidden_exit(const Call& call, const std::vector<Stage>& stages) {
  if (call.exit_code != 0) return std::nullopt;
  const bool pipefail = contains(call.command, "pipefail");
  auto suspects = suspects_in(stages, pipefail);
  std::erase_if(suspects, [&](auto from_run) { return shows_exit_code(call, from_run); });
  if (stages.empty() ? !is_named_like_test(call.name) : suspects.empty()) return std::nullopt;
  const bool whole = call.text.size() + call.ending.size() == call.shown_bytes;
  Symptom symptom{.kind = Kind::hidden_exit,
                  .evidence = failure_line(call.text + (whole ? "" : "\n") + call.ending)};
  if (symptom.evidence.empty()) return std::nullopt;
  for (const auto from_run : suspects) symptom.stages.push_back(from_run.data());
  if (suspects.empty()) {
    symptom.stages = {nullptr};
  } else {
    symptom.hidden_by = hider_of(suspects.front(), pipefail);
  }
  return symptom;
}

// An op's output has been bounded already, and a host's file reader gives what it was asked for.
std::uint64_t unasked_bytes(const Call& call) {
  if (call.name == "Read") return 0;
  return call.outcome ? call.shown_bytes : call.output_bytes;
}

}  // namespace

const Stage* main_stage(const std::vector<Stage>& stages) {
  if (stages.empty()) return nullptr;
  const auto found = std::ranges::find_if_not(stages, only_prepares);
  return found == stages.end() ? &stages.back() : &*found;
}

std::vector<Symptom> diagnose(const Call& call, const std::vector<Stage>& stages) {
  std::vector<Symptom> found;
  if (!call.answered || call.declined) return found;
  if (call.timed_out || (!stages.empty() && call.exit_code == timeout_exit_code)) {
    found.push_back({.kind = Kind::hang, .stages = {main_stage(stages)}});
  } else if (call.error) {
    if (stages.empty() ? is_benign_tool(call) : is_benign_command(call, stages))
      found.push_back({.kind = Kind::benign_error, .stages = {stages.empty() ? nullptr : &stages.back()}});
  } else if (const auto hidden = hidden_exit(call, stages)) {
    found.push_back(*hidden);
  }
  if (const auto bytes = unasked_bytes(call); bytes > flood_bytes)
    found.push_back({.kind = Kind::flood, .stages = {main_stage(stages)}, .severity = bytes});
  return found;
}

}  // namespace opkit::trace
