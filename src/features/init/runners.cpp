#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/base/files.hpp"
#include "core/base/scanning.hpp"
#include "features/init/draft.hpp"

namespace opkit::init {
namespace {

// What stands before the colon of a rule or recipe; empty for any other line.
std::string_view rule_head(std::string_view line) {
  const auto colon = line.find_first_of(":=#");
  if (colon == std::string_view::npos || line[colon] != ':' || contains(" \t", line.substr(0, 1))) return {};
  const auto after = line.find_first_not_of(':', colon);
  return after != std::string_view::npos && line[after] == '=' ? "" : trim(line.substr(0, colon));
}

// What a Makefile's own text shows. Includes, functions and conditions are not followed.
class Makefile {
 public:
  Makefile(const Project& project, std::string_view text) : project_(project) {
    for (const auto line : split(text, '\n')) read_variable(line);
    for (const auto line : split(text, '\n')) read_line(line);
    if (contains(text, ".o") && !contains(text, "/%.o")) add_objects();
    std::erase_if(write, [&](const std::string& path) { return phony_.contains(path); });
  }

  /// Whether a target's rule only makes the folder of that name.
  [[nodiscard]] bool is_bare_folder(const std::string& target) const {
    return std::ranges::count(write, target + '/') > 0 && !with_recipe_.contains(target) &&
           !phony_.contains(target);
  }

  [[nodiscard]] bool is_phony(const std::string& target) const { return phony_.contains(target); }

  Strings targets;
  std::map<std::string, Task> tasks;
  std::string default_goal;
  Strings write{"."};
  std::string program;  // Linked into the top folder, under a name without an extension.

 private:
  void read_variable(std::string_view line) {
    const auto equals = line.find('=');
    if (equals == std::string_view::npos || line.starts_with('\t')) return;
    const auto name = trim(line.substr(0, std::min(equals, line.find_first_of(":?+"))));
    variables_.emplace(name, expand(trim(line.substr(equals + 1, line.find('#') - equals - 1))));
  }

  [[nodiscard]] std::string expand(std::string_view text) const {
    constexpr std::size_t longest = 1000;
    std::string expanded;
    while (!text.empty() && expanded.size() < longest) {
      const bool reference = text.starts_with("$(") || text.starts_with("${");
      const auto close = reference ? text.substr(0, longest).find_first_of(")}") : std::string_view::npos;
      const auto found =
          close != std::string_view::npos ? variables_.find(text.substr(2, close - 2)) : variables_.end();
      expanded += found != variables_.end() ? std::string_view(found->second) : text.substr(0, 1);
      text.remove_prefix(found != variables_.end() ? close + 1 : 1);
    }
    return expanded;
  }

  void read_line(std::string_view line) {
    if (line.starts_with('\t')) {
      add_to_tasks(expand(line));
      read_command(expand(line));
      return;
    }
    const std::string head = expand(rule_head(line));
    if (head.empty()) return;
    const std::string needs = expand(trim(line.substr(line.find(':') + 1)));
    if (head == ".PHONY") {
      for (const auto name : split(needs, ' ')) phony_.emplace(name);
    }
    rule_.clear();
    for (const auto target : split(head, ' ')) {
      if (target.starts_with('.')) continue;
      add_task(target, needs);
      if (is_plain_name(target)) targets.emplace_back(target);
      if (default_goal.empty() && !contains(target, "%")) default_goal = target;
      current_ = target;
      add_output(target);
    }
  }

  void add_task(std::string_view target, std::string_view rest_of_line) {
    constexpr std::size_t most_in_a_rule = 20;
    if (rule_.size() == most_in_a_rule) return;
    Task& task = *rule_.emplace_back(&tasks[std::string(target)]);
    task.is_check = is_check_name(target);
    rest_of_line = rest_of_line.substr(0, rest_of_line.find('#'));
    for (const auto need : split(take_until(rest_of_line, ';'), ' ')) task.needs.emplace_back(need);
    task.script += rest_of_line;
  }

  void add_to_tasks(const std::string& command) {
    const auto start = std::min(command.find_first_not_of(" \t@+-"), command.size());
    for (Task* task : rule_) task->script += command.substr(start) + '\n';
  }

  void read_command(const std::string& command) {
    auto words = split(trim(command), ' ');
    if (words.empty()) return;
    std::ranges::replace(words, "$@", std::string_view(current_));
    const bool makes_only_its_folder =
        words[0].ends_with("mkdir") && words.size() <= 3 && words.back() == current_;
    if (!makes_only_its_folder) with_recipe_.insert(current_);
    std::string_view before;
    bool making_folders = false;
    for (const auto word : words) {
      if (word == "&&" || word == ";") making_folders = false;
      if (making_folders) project_.add_output_folder(write, word);
      if (before == "-o" || before == ">") add_output(word);
      if (before == "-o" && is_plain_name(word) && !contains(word, ".")) program = word;
      making_folders = (making_folders || word == "mkdir" || word == "@mkdir") && !word.ends_with(';');
      before = word;
    }
  }

  void add_output(std::string_view path) {
    constexpr std::size_t most = 100;
    if (write.size() > most) return;
    if (path.starts_with("./")) path.remove_prefix(2);
    if (contains(path, "/")) {
      project_.add_output_folder(write, path);
    } else if (is_plain_name(path) && !path.starts_with('.') && contains(path, ".") && path != "opkit.toml" &&
               !path.starts_with("opencode.")) {
      add_path(write, std::string(path));
    }
  }

  void add_objects() {
    std::set<std::string> objects;
    for (const auto& entry : readable_entries(project_.path("."))) {
      if (entry.name.ends_with(".c") || entry.name.ends_with(".cc") || entry.name.ends_with(".cpp"))
        objects.insert(entry.name.substr(0, entry.name.rfind('.')) + ".o");
    }
    for (const auto& object : objects) add_output(object);
  }

  const Project& project_;
  std::map<std::string, std::string, std::less<>> variables_{{"MAKE", "make"}};
  std::vector<Task*> rule_;  // Of the last rule's targets.
  std::set<std::string> phony_;
  std::set<std::string> with_recipe_;
  std::string current_;
};

struct Recipe {
  std::string name;
  Strings needs;
  bool needs_values = false;
  bool takes_words = false;  // Its only parameter is one such as `*args`.
};

// A justfile's line such as `test *args: build`.
std::optional<Recipe> read_recipe(std::string_view line) {
  if (line.starts_with('@')) line.remove_prefix(1);
  const auto colon = line.find(':');
  if (colon == std::string_view::npos || line.substr(colon).starts_with(":=")) return std::nullopt;
  const auto head = split(line.substr(0, colon), ' ');
  if (head.empty() || !is_plain_name(head[0])) return std::nullopt;
  Recipe recipe{.name = std::string(head[0]), .takes_words = head.size() == 2 && head[1].starts_with('*')};
  recipe.needs_values = head.size() > 1 && !head[1].starts_with('*') && !contains(head[1], "=");
  for (const auto need : split(line.substr(colon + 1), ' '))
    recipe.needs.emplace_back(need.substr(need.starts_with('(') ? 1 : 0));
  return recipe;
}

// just pastes them into a shell line, so they may hold nothing that a shell would act on.
DraftArgument words_argument() {
  return {"paths",
          R"(description = "Only these tests", list = true, optional = true, pattern = '[\w./:=,@+-]+')"};
}

}  // namespace

Section draft_make(Project& project) {
  const std::string file = project.first_of({"GNUmakefile", "makefile", "Makefile"});
  const std::string text = file.empty() ? "" : project.text(file);
  if (text.empty() || text.starts_with("# CMAKE generated file")) return {};
  const Makefile makefile(project, text);
  Section section{.tool = "make", .tasks = makefile.tasks};
  // make skips the recipe of a file that is there, such as a virtual environment.
  std::erase_if(section.tasks, [&](const auto& task) {
    return !task.second.is_check && !makefile.is_phony(task.first) && project.has(task.first);
  });
  section.tasks[""].needs = {makefile.default_goal};
  std::set<std::string> seen;
  for (const auto& target : makefile.targets) {
    if (target == makefile.program || contains(target, ".") || makefile.is_bare_folder(target) ||
        !seen.insert(target).second)
      continue;
    Strings run{"make", target};
    // Beside a folder named `test`, that target would be up to date, and nothing would run.
    if (is_check_name(target) && project.has(target) && !makefile.is_phony(target))
      run.insert(run.begin() + 1, "--eval=.PHONY:" + target);
    if (auto op = op_for_task(target, run, makefile.write)) section.ops.push_back(std::move(*op));
  }
  const auto has = [&](const char* name) { return std::ranges::find(section.ops, name, &DraftOp::name); };
  if (has("all") != section.ops.end()) {
    if (has("build") == section.ops.end()) has("all")->name = "build";
  } else if (has("build") == section.ops.end() &&
             (contains(makefile.default_goal, "/") || contains(makefile.default_goal, ".") ||
              (!makefile.program.empty() && makefile.default_goal == makefile.program))) {
    // Plain `make` takes the first target, which here is a file of the build.
    section.ops.insert(section.ops.begin(), {"build", "Run make", {"make"}, makefile.write});
  }
  if (!makefile.program.empty() && !project.has(makefile.program))
    section.litter.push_back('/' + makefile.program);
  return section;
}

Section draft_just(Project& project) {
  const std::string file = project.first_of({"justfile", "Justfile", ".justfile"});
  const std::string text = file.empty() ? "" : project.text(file);
  Section section{.tool = "just"};
  Strings write{"."};
  project.add_mentioned_outputs(write, text);
  Task* last = nullptr;
  for (const auto line : split(text, '\n')) {
    if (contains(" \t", line.substr(0, 1))) {
      const auto start = std::min(line.find_first_not_of(" \t@-"), line.size());
      if (last != nullptr) last->script.append(line.substr(start)) += '\n';
      continue;
    }
    const auto recipe = read_recipe(line);
    last = recipe ? &section.tasks[recipe->name] : nullptr;
    if (!recipe) continue;
    *last = {.needs = recipe->needs, .is_check = is_check_name(recipe->name)};
    section.tasks.try_emplace("", Task{{recipe->name}});
    auto op = op_for_task(recipe->name, {"just", recipe->name}, write);
    if (!op || recipe->needs_values || recipe->name.starts_with('_')) continue;
    if (op->check && recipe->takes_words) op->arguments.push_back(words_argument());
    section.ops.push_back(std::move(*op));
  }
  return section;
}

Section draft_scripts(Project& project) {
  Section section{.tool = "script"};
  for (const std::string task : {"build", "test", "lint"}) {
    const std::string script =
        project.first_of({fmt::format("scripts/{}", task), fmt::format("scripts/{}.sh", task),
                          fmt::format("script/{}", task)});
    if (script.empty() || is_folder(project.path(script)) || access(project.path(script).c_str(), X_OK) != 0)
      continue;
    DraftOp op{task, "Run " + script, {script}, {"."}, task != "build"};
    const std::string text = project.text(script);
    project.add_mentioned_outputs(op.write, text);
    op.task = task;
    section.tasks[script] = {.script = text, .is_check = op.check};
    if (task == "test" && contains(text, R"( "$@")")) op.arguments.push_back(paths_argument());
    if (contains(text, "bin/opkit") || contains(text, "bwrap ")) {
      op.sandbox = false;
      op.remarks = {"It starts sandboxes, which do not nest. Unconfined, it needs `opkit trust`."};
    }
    section.ops.push_back(std::move(op));
  }
  return section;
}

}  // namespace opkit::init
