#include "features/trace/diagnose.hpp"

#include <algorithm>
#include <span>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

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

// Its own exit code says nothing of the work before it.
bool is_filter(const Stage& stage) {
  return is_file_reader(stage) || is_search(stage) ||
         is_one_of(stage.program(),
                   {"tee", "sort", "uniq", "cut", "tr", "sed", "awk", "jq", "column", "less", "more"});
}

// Where it fails, its message is all there is, and is plain to see.
bool only_looks(const Stage& stage) {
  return is_filter(stage) || only_prepares(stage) ||
         is_one_of(stage.program(),
                   {"find", "fd", "tree", "ps", "du", "df", "printenv", "seq", "yes", "date"});
}

std::string_view first_found(std::string_view text, std::initializer_list<std::string_view> phrases) {
  const auto* found = std::ranges::find_if(phrases, [&](auto phrase) { return contains(text, phrase); });
  return found == phrases.end() ? std::string_view() : *found;
}

// The words by which a short message says "there is no such thing", and not "I am broken".
std::string_view absence_phrase(const Call& call) {
  constexpr std::size_t longest_message = 400;
  const std::string_view text = trim(call.text);
  if (call.output_bytes > longest_message || contains(text, "\n")) return {};
  if (!first_found(lower_case(text), {"command not found", ": not found", "tool", "method", "-3260", "module",
                                      "server", "session", "credential", "token", "auth", "config"})
           .empty())
    return {};
  return first_found(text, {"Could not resolve to a", "Not Found", "not found", "No matches", "No results",
                            "no pull requests found", "no checks reported"});
}

// Only the last command's exit code is seen. One before it may have ended an `&&` chain, so the output
// must fit too.
std::optional<Symptom> benign_command(const Call& call, const std::vector<Stage>& stages) {
  const Stage& last = stages.back();
  const auto before = std::span(stages).first(stages.size() - 1);
  const auto benign = [&](std::string_view meaning, std::string_view phrase = {}) {
    return Symptom{.kind = Kind::benign_error, .stage = &last, .meaning = meaning, .phrase = phrase};
  };
  const int code = call.exit_code.value_or(0);
  const std::string_view text = trim(call.text);
  const bool alone = std::ranges::all_of(before, only_prepares);
  const bool fed = !before.empty() && before.back().piped;
  const bool surely_ran = fed || std::ranges::all_of(before, only_looks);
  if (code == 1 && is_search(last) && surely_ran && (text.empty() || text == "0")) return benign("empty");
  if (!alone) return std::nullopt;
  if (code == 1 && is_one_of(last.program(), {"test", "["}) && text.empty()) return benign("empty");
  if (code == 1 && is_one_of(last.program(), {"diff", "cmp"}) && !contains(text, "cd: ")) return benign("ok");
  if (code == 1 && last.name() == "git diff" && (last.has("--quiet") || last.has("--exit-code")) &&
      !contains(text, "cd: "))
    return benign("ok");
  constexpr int checks_pending = 8;
  if (code == checks_pending && last.name() == "gh pr checks") return benign("ok");
  constexpr std::string_view no_file = "No such file or directory";
  if (is_file_reader(last) && text.starts_with(last.program()) && text.ends_with(no_file) &&
      !contains(text, "\n"))
    return benign("empty", no_file);
  if (code != 1 || !is_one_of(last.program(), {"gh", "glab"})) return std::nullopt;
  const auto phrase = absence_phrase(call);
  return phrase.empty() ? std::nullopt : std::optional(benign("empty", phrase));
}

std::optional<Symptom> benign_tool(const Call& call) {
  Symptom symptom{.kind = Kind::benign_error, .meaning = "empty"};
  if (call.outcome == Outcome::failed && call.exit_code == 1 && call.output_bytes == 0 &&
      !first_found(call.name, {"search", "grep", "find", "lookup", "match"}).empty())
    return symptom;
  if (!call.name.starts_with("mcp__")) return std::nullopt;
  symptom.phrase = absence_phrase(call);
  return symptom.phrase.empty() ? std::nullopt : std::optional(symptom);
}

std::optional<Symptom> hidden_exit(const Call& call, const std::vector<Stage>& stages) {
  if (contains(call.command, "pipefail") || contains(call.command, "PIPESTATUS")) return std::nullopt;
  for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
    if (!stage->piped || only_looks(*stage)) continue;
    const auto last = std::find_if(stage, stages.end(), [](const Stage& next) { return !next.piped; });
    if (last == stages.end() || !is_filter(*last)) continue;
    const auto speaks_of_failure = [](std::string_view text) {
      return !first_found(text, {"fail", "FAIL", "error", "Error"}).empty();
    };
    return Symptom{.kind = Kind::hidden_exit,
                   .stage = &*stage,
                   .severity = speaks_of_failure(call.text) || speaks_of_failure(call.ending) ? 1U : 0U};
  }
  return std::nullopt;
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
  if (!call.answered) return found;
  if (call.timed_out || (!stages.empty() && call.exit_code == timeout_exit_code)) {
    found.push_back({.kind = Kind::hang, .stage = main_stage(stages)});
  } else if (call.error) {
    if (const auto benign = stages.empty() ? benign_tool(call) : benign_command(call, stages))
      found.push_back(*benign);
  } else if (const auto hidden = hidden_exit(call, stages)) {
    found.push_back(*hidden);
  }
  if (const auto bytes = unasked_bytes(call); bytes > flood_bytes)
    found.push_back({.kind = Kind::flood, .stage = main_stage(stages), .severity = bytes});
  return found;
}

}  // namespace opkit::trace
