#include "features/init/draft.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/op/names.hpp"

namespace opkit::init {
namespace {

constexpr std::string_view manifest_heading =
    R"(# Each op runs confined: no network, no secrets, and no writes but those that `effect` and `write` allow.
)";

constexpr std::string_view starter_op = R"(
# [op.search]
# description = "Search the files for a word"
# run = ["grep", "-rnF", "--", "{word}", "."]
# args.word = "Word to look for"
# exit = { 1 = "empty" }
)";

std::string unique_name(const std::string& wanted, const std::string& tool, std::set<std::string>& taken) {
  constexpr std::size_t longest_stem = 36;
  if (const auto name = wanted.substr(0, longest_stem); taken.insert(name).second) return name;
  return claim_name(slug_of(tool + ' ' + wanted).substr(0, longest_stem), taken);
}

// JSON's escapes are TOML's too.
std::string toml_list(const Strings& items) {
  Strings quoted;
  for (const auto& item : items) quoted.push_back(dump_json(item));
  return '[' + join(quoted, ", ") + ']';
}

std::string render_command(const DraftOp& op) {
  std::string run = toml_list(op.run);
  std::string arguments;
  for (const auto& [name, keys, option] : op.arguments) {
    const std::string placeholder = fmt::format("{{{}}}", name);
    run.insert(run.size() - 1, ", " + (option.empty() ? dump_json(placeholder)
                                                      : toml_list({std::string(option), placeholder})));
    arguments += fmt::format("args.{} = {{ {} }}\n", name, keys);
  }
  return fmt::format("run = {}\n{}", run, arguments);
}

std::string render_op(const DraftOp& op) {
  std::string text = fmt::format("\n[op.{}]\n", op.name);
  for (const auto& remark : op.remarks) text += fmt::format("# {}\n", remark);
  text += fmt::format("description = {}\n{}", dump_json(op.description), render_command(op));
  if (op.sets_ci) text += "env.CI = \"true\"\n";
  if (!op.must_print.empty()) text += fmt::format("must_print = '{}'\n", op.must_print);
  if (!op.must_not_print.empty()) text += fmt::format("must_not_print = '{}'\n", op.must_not_print);
  if (!op.write.empty()) text += "effect = \"write\"\n";
  if (!op.write.empty() && std::ranges::count(op.write, ".") == 0 && op.sandbox)
    text += fmt::format("write = {}\n", toml_list(op.write));
  if (!op.read.empty()) text += fmt::format("read = {}\n", toml_list(op.read));
  if (!op.sandbox) text += "sandbox = false\n";
  if (!op.needs.empty()) text += fmt::format("needs = {}\n", toml_list(op.needs));
  // A gate may compile too, so `opkit run` should give it the hour that `opkit check` does.
  return text + (op.check ? "check = true\ntimeout = \"1h\"\n" : "timeout = \"30m\"\n");
}

std::string op_name_of(std::string_view task) { return task == "type-check" ? "typecheck" : slug_of(task); }

}  // namespace

DraftArgument paths_argument() {
  return {"paths",
          R"(description = "Only the tests in these files or folders", list = true, optional = true)"};
}

bool is_check_name(std::string_view task) {
  const std::string name = op_name_of(task);
  return is_one_of(std::string_view(name).substr(0, name.find('-')),
                   {"test", "tests", "check", "lint", "typecheck", "vet"});
}

void name_ops(std::vector<Section>& sections) {
  std::set<std::string> taken;
  for (auto& section : sections) {
    for (auto& op : section.ops) op.name = unique_name(op.name, section.tool, taken);
  }
}

std::string render_manifest(const std::vector<Section>& sections) {
  std::string ops;
  for (const auto& section : sections) {
    for (const auto& op : section.ops) ops += render_op(op);
  }
  return std::string(manifest_heading).append(ops.empty() ? starter_op : ops);
}

std::optional<DraftOp> op_for_task(const std::string& task, Strings run, Strings write) {
  constexpr std::size_t longest_task = 100;
  const std::initializer_list<std::string_view> builds{"build", "all", "compile"};
  const std::initializer_list<std::string_view> left_out{
      "deploy", "publish",    "release", "push",  "upload", "install", "uninstall", "ship",
      "prod",   "production", "docker",  "clean", "fix",    "write",   "update",    "watch",
      "serve",  "server",     "start",   "dev",   "ui",     "open",    "debug"};
  // A brace could read as a placeholder, and a leading dash as an option.
  if (task.size() > longest_task || task.starts_with('-') ||
      task.find_first_of("{}\n\t") != std::string::npos || printable(task) != task) {
    return std::nullopt;
  }
  const std::string name = op_name_of(task);
  const auto words = split(name, '-');
  if (words.empty() || (!is_one_of(words[0], builds) && !is_check_name(task)) ||
      std::ranges::any_of(words, [&](std::string_view word) { return is_one_of(word, left_out); })) {
    return std::nullopt;
  }
  return DraftOp{.name = name,
                 .description = "Run " + shell_words(run),
                 .run = std::move(run),
                 .write = std::move(write),
                 .check = is_check_name(task),
                 .task = name};
}

void add_path(Strings& paths, const std::string& path) {
  if (std::ranges::count(paths, path) == 0) paths.push_back(path);
}

}  // namespace opkit::init
