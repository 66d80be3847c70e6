#include "features/init/test_runners.hpp"

#include <array>
#include <span>

#include "core/base/scanning.hpp"
#include "features/init/tasks.hpp"

namespace opkit::init {
namespace {

struct TestRunner {
  std::string_view worker;
  std::string_view name_option;  // Empty where the name is an operand.
  bool takes_paths = false;
  // All but pytest, and ctest as it is drafted, exit with 0 where no test has matched.
  std::string_view some_ran;
  std::string_view none_ran;
};

constexpr std::string_view jest_ran_none = R"(^No tests found|^Tests: +\d+ skipped, \d+ total)";

constexpr auto test_runners = std::to_array<TestRunner>({
    {"pytest", "-k", true},
    {"ctest", "-R", false, "", "^No tests were found"},
    {"cargo test", "", false, R"(^test result: ok\. [1-9])"},
    {"go test", "-run", false, R"(^ok\s.*[^\]]$)"},
    {"unittest", "-k", false, "", "^Ran 0 tests"},
    {"jest", "-t", true, "", jest_ran_none},
    {"react-scripts test", "-t", true, "", jest_ran_none},
    {"vitest", "-t", true, "", R"(^No test files found|^ *Tests +\d+ skipped \()"},
    {"mocha", "-g", true, "", "^ *0 passing"},
    {"node --test", "--test-name-pattern", true, "", R"(^\S pass 0$)"},
});

const TestRunner* runner_of(const trace::Stage& command) {
  const auto* found = std::ranges::find(test_runners, worker_of(command), &TestRunner::worker);
  return found == test_runners.end() ? nullptr : found;
}

// More paths would add to those that it has, and Node takes no option after one.
bool names_paths(const trace::Stage& command) {
  return std::ranges::any_of(std::span(command.words).subspan(1), [](const trace::Word& word) {
    return (!word.text.starts_with('-') && contains(word.text, "/")) ||
           is_one_of(word.text, {"tests", "src"});
  });
}

void add_arguments(DraftOp& op, const TestRunner& runner, const trace::Stage& command) {
  const bool has_paths = runner.takes_paths && !op.task.empty() && names_paths(command);
  if (has_paths && runner.worker == "node --test") return;
  if (op.run.front() == "npm") op.run.emplace_back("--");
  if (op.run.front() == "sh") {
    op.run.back() += R"( "$@")";
    op.run.emplace_back("sh");
  }
  op.arguments.push_back(
      {"name", R"(description = "Only tests whose names match this", optional = true)", runner.name_option});
  if (runner.worker == "go test") {
    op.run.pop_back();
    op.arguments.push_back(
        {"packages", R"(description = "Only these packages", list = true, default = ["./..."])"});
  } else if (runner.takes_paths && !has_paths) {
    op.arguments.push_back(paths_argument());
  }
}

// Of the commands that get more words: an npm script passes them to its last one, and so only one step deep.
bool passes_words_on(const Section& section, const DraftOp& op, const Reach& reach) {
  if (reach.tasks.empty()) return true;
  const auto task = section.tasks.find(op.run.back());
  if (!is_one_of(section.tool, {"npm", "pnpm", "yarn"}) || task == section.tasks.end()) return false;
  const auto own = trace::parse_script(task->second.script);
  return !own.empty() && runner_of(own.back()) != nullptr;
}

void fit(const std::vector<Section>& sections, const Section& section, DraftOp& op) {
  const Reach reach = reach_of(sections, op);
  const bool is_redirected =
      std::ranges::any_of(reach.tasks, [](const Task* task) { return contains(task->script, ">"); });
  std::set<std::string_view> some_ran;
  std::set<std::string_view> none_ran;
  for (const auto& command : reach.commands) {
    const TestRunner* runner = runner_of(command);
    if (runner == nullptr) continue;
    if (!runner->none_ran.empty()) none_ran.insert(runner->none_ran);
    if (!runner->some_ran.empty() && !is_redirected && !command.piped && !command.has("-json"))
      some_ran.insert(runner->some_ran);
  }
  op.must_print = join({some_ran.begin(), some_ran.end()}, "|");
  op.must_not_print = join({none_ran.begin(), none_ran.end()}, "|");
  if (!some_ran.empty() || !none_ran.empty()) op.remarks.emplace_back("A run that finds no test fails.");
  const TestRunner* last = reach.commands.empty() ? nullptr : runner_of(reach.commands.back());
  if (last != nullptr && passes_words_on(section, op, reach)) add_arguments(op, *last, reach.commands.back());
}

}  // namespace

void fit_to_test_runners(std::vector<Section>& sections) {
  for (auto& section : sections) {
    for (auto& op : section.ops) {
      if (op.check) fit(sections, section, op);
    }
  }
}

}  // namespace opkit::init
