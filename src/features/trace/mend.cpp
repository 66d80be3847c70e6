#include "features/trace/mend.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/names.hpp"
#include "core/op/template.hpp"
#include "core/output/redact.hpp"

namespace opkit::trace {
namespace {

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
