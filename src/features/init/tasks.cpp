#include "features/init/tasks.hpp"

#include <fnmatch.h>

#include <array>
#include <span>

#include "core/base/scanning.hpp"

namespace opkit::init {
namespace {

bool is_node_runner(std::string_view name) { return is_one_of(name, {"npm", "pnpm", "yarn"}); }

// The words that are no option, variable or `run`.
Strings operands_of(const trace::Stage& command) {
  Strings operands;
  for (const auto& word : std::span(command.words).subspan(1)) {
    if (word.text == "--") break;
    if (!word.text.starts_with('-') && !contains(word.text, "=") &&
        !is_one_of(word.text, {"run", "run-script"}))
      operands.push_back(word.text);
  }
  return operands;
}

bool goes_elsewhere(const trace::Stage& command) {
  return std::ranges::any_of(std::array{"-C", "-f", "--prefix", "--cwd", "--filter", "-r", "--workspaces"},
                             [&](const char* option) { return command.has(option); });
}

class Walk {
 public:
  explicit Walk(const std::vector<Section>& sections) : sections_(sections) {}

  // Whether it does any work of its own.
  bool add_script(std::string_view script) {
    bool works = false;
    for (auto& command : trace::parse_script(script)) {
      if (is_one_of(command.program(), {"echo", "printf", "set"}) || add_tasks_of(command)) continue;
      reach.commands.push_back(std::move(command));
      works = true;
    }
    return works;
  }

  Reach reach;

 private:
  bool add_tasks_of(const trace::Stage& command) {
    const std::string_view program = command.program();
    Strings names = operands_of(command);
    if (goes_elsewhere(command)) return false;
    if (is_one_of(program, {"make", "just"})) return add_tasks(program, names.empty() ? Strings{""} : names);
    if (is_node_runner(program)) return !names.empty() && add_tasks("npm", {names.front()});
    if (is_one_of(program, {"run-s", "run-p", "npm-run-all", "concurrently"})) {
      for (auto& name : names) name.erase(0, name.starts_with("npm:") ? 4 : 0);
      return add_tasks("npm", names);
    }
    std::string_view path = command.words.front().text;
    if (is_one_of(program, {"sh", "bash"}) && !names.empty()) path = names.front();
    return add_tasks("script", {std::string(path.substr(path.starts_with("./") ? 2 : 0))});
  }

  bool add_tasks(std::string_view tool, const Strings& patterns) {
    bool found = false;
    for (const auto& section : sections_) {
      if (is_node_runner(section.tool) ? tool != "npm" : section.tool != tool) continue;
      for (const auto& pattern : patterns) {
        if (!contains(pattern, "*")) {
          found = add_task(section, pattern) || found;
          continue;
        }
        for (const auto& [name, task] : section.tasks) {
          if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) found = add_task(section, name) || found;
        }
      }
    }
    return found;
  }

  bool add_task(const Section& section, const std::string& name) {
    constexpr std::size_t most_tasks = 500;  // Which also bounds the depth.
    const auto task = section.tasks.find(name);
    if (task == section.tasks.end()) return false;
    if (reach.tasks.size() == most_tasks || !reach.tasks.insert(&task->second).second) return true;
    for (const auto& need : task->second.needs) add_task(section, need);
    if (add_script(task->second.script) && task->second.is_check) reach.checks.insert(task->second.script);
    return true;
  }

  const std::vector<Section>& sections_;
};

}  // namespace

Reach reach_of(const std::vector<Section>& sections, const DraftOp& op) {
  Walk walk(sections);
  walk.add_script(op.run.front() == "sh" ? op.run.at(2) : shell_words(op.run));
  return std::move(walk.reach);
}

std::string worker_of(const trace::Stage& command) {
  Strings words{std::string(command.program())};
  std::ranges::copy(operands_of(command), std::back_inserter(words));
  const auto worker = std::ranges::find_if_not(words, [](std::string_view word) {
    return word.starts_with("python") || is_node_runner(word) ||
           is_one_of(word, {"npx", "exec", "uv", "poetry", "pdm", "coverage", "cross-env", "c8", "nyc"});
  });
  if (worker == words.end()) return words.front();
  if (*worker == "node" && command.has("--test")) return "node --test";
  const bool has_subcommand =
      is_one_of(*worker, {"go", "cargo", "ruff", "pip", "pip3", "ng", "react-scripts", "cypress", "karma"});
  return has_subcommand && worker + 1 != words.end() ? *worker + ' ' + *(worker + 1) : *worker;
}

}  // namespace opkit::init
