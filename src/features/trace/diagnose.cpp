#include "features/trace/diagnose.hpp"

#include <algorithm>
#include <span>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/expand.hpp"
#include "core/op/names.hpp"
#include "core/output/redact.hpp"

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

// At the end of a pipe, such a command replaces the exit code of the work before it.
bool is_filter(const Stage& stage) {
  return is_file_reader(stage) || is_search(stage) ||
         is_one_of(stage.program(),
                   {"tee", "sort", "uniq", "cut", "tr", "sed", "awk", "jq", "column", "less", "more"});
}

// A command that only looks at things. Its failure shows in its message, so a pipe hides nothing.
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

constexpr int absent_code = 100;

struct Argv {
  Strings elements;
  std::string arguments;  // Lines of TOML.
};

std::string op_name_for(std::string_view command, std::set<std::string>& taken) {
  constexpr std::size_t longest_stem = 32;
  if (command.starts_with("mcp__")) command.remove_prefix(command.rfind("__") + 2);
  std::string stem = slug_of(command);
  if (stem.empty() || stem.front() < 'a') stem.insert(0, "run");
  return claim_name(stem.substr(0, longest_stem), taken);
}

// A word that the shell would have filled in, or that is unfit to show, becomes an argument.
Argv argv_from(const std::vector<Word>& words) {
  constexpr std::size_t longest_word = 100;
  Argv argv;
  std::string line;
  for (const Word& word : words) {
    const std::string& text = word.text;
    line.append(" ").append(text);
    const bool literal = !word.expands && text.size() <= longest_word && !contains(text, "\n") &&
                         !contains(text, "{{") && printable(text) == text && placeholders_in(text).empty() &&
                         redact(text) == text && redact(line).ends_with(text);
    if (literal) {
      argv.elements.push_back(text);
      continue;
    }
    const std::string name = fmt::format("word{}", argv.elements.size());
    argv.elements.push_back('{' + name + '}');
    argv.arguments +=
        fmt::format("args.{} = {{ description = \"Word {} of the command\"{} }}\n", name,
                    argv.elements.size() - 1, text.starts_with('-') ? ", allow_dash = true" : "");
  }
  return argv;
}

std::string remedy_for(const Problem& problem) {
  switch (problem.kind) {
    case Kind::benign_error:
      return fmt::format("exit = {{ {} = \"{}\" }}  # an answer, not a failure\n",
                         problem.phrase.empty() ? problem.exit_code.value_or(1) : absent_code,
                         problem.meaning);
    case Kind::hang:
      return "timeout = \"30s\"  # it gets no input and no terminal; start long work with `opkit job "
             "start`\n";
    case Kind::flood: return "max_output = 4096  # `opkit output` searches the rest\n";
    case Kind::hidden_exit: break;
  }
  return "max_output = 4096  # shortened without a pipe, so the exit code counts\n";
}

std::string op_table(const std::string& name, const std::string& command, const Argv& argv,
                     const Problem& problem) {
  Strings run;
  // Real failures have the same exit code, so only the message tells them apart.
  if (!problem.phrase.empty()) {
    run = {"sh", "-c",
           fmt::format(R"(out=$("$@" 2>&1); code=$?; printf '%s\n' "$out"; )"
                       R"(case $code:$out in [1-9]*'{}'*) exit {};; esac; exit $code)",
                       problem.phrase, absent_code),
           "sh"};
  }
  run.insert(run.end(), argv.elements.begin(), argv.elements.end());
  for (auto& element : run) element = dump_json(element);
  return fmt::format("[op.{}]\ndescription = {}\nrun = [{}]\n{}{}", name, dump_json("Run " + command),
                     join(run, ", "), argv.arguments, remedy_for(problem));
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

std::string mending_op(const Problem& problem, std::set<std::string>& taken) {
  const std::string command = quotation(problem.command);
  const std::string name = op_name_for(command, taken);
  if (!problem.words.empty()) {
    std::string table = op_table(name, command, argv_from(problem.words), problem);
    if (parse_manifest(table, manifest_name)) return table;
  }
  return op_table(name, command, {{"PROGRAM"}, "# Replace PROGRAM with the program and its arguments.\n"},
                  problem);
}

}  // namespace opkit::trace
