#include "features/evidence/hidden_failure.hpp"

#include <algorithm>
#include <set>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/units.hpp"
#include "core/op/expand.hpp"
#include "features/trace/shell.hpp"

namespace opkit {
namespace {

using trace::Stage;
using Finding = std::optional<std::string>;

bool is_a_shell(std::string_view program) { return is_one_of(program, {"sh", "bash", "dash", "zsh", "ksh"}); }

bool has_option(const Stage& stage, char letter) {
  return std::ranges::any_of(stage.words, [&](const trace::Word& word) {
    return word.text.starts_with('-') && !word.text.starts_with("--") && contains(word.text, {&letter, 1});
  });
}

// Nobody takes the failure of one of these for the gate's.
bool is_chore(const Stage& stage) {
  return is_one_of(stage.program(), {"echo", "printf", "cat", "ls", "find", "yes", "true", ":", "rm", "mkdir",
                                     "kill", "wait", "set", "export", "cd", "command", "which", "trap"});
}

bool only_passes_text_on(const Stage& stage) {
  return is_one_of(stage.program(),
                   {"tail", "head", "tee", "cat", "sed", "sort", "uniq", "cut", "tr", "wc"}) ||
         (stage.program() == "grep" && has_option(stage, 'v'));
}

bool always_succeeds(const Stage& stage) {
  return is_one_of(stage.program(), {"true", ":", "echo", "printf"}) ||
         (stage.program() == "exit" && stage.has("0"));
}

struct ShellOptions {
  bool pipefail = false;
  bool errexit = false;

  void take_from(const Stage& stage) {
    if (stage.has("pipefail")) pipefail = !stage.has("+o");
    errexit = (errexit || has_option(stage, 'e') || stage.has("errexit")) && !stage.has("+e");
  }
};

class ScriptReader {
 public:
  ScriptReader(const Context& context, const Op& gate)
      : context_(context), folder_(join_path(context.workspace, gate.cwd)) {}

  Finding in_command(const Stage& stage) {
    const auto& words = stage.words;
    if (is_one_of(stage.program(), {"npm", "pnpm", "yarn", "bun"}) && words.size() > 1)
      return in_package_script(words[words[1].text == "run" && words.size() > 2 ? 2 : 1].text);
    if (!is_a_shell(stage.program()))
      return contains(words[0].text, "/") ? in_file(words[0].text, std::nullopt) : std::nullopt;
    const auto operand = std::find_if(words.begin() + 1, words.end(), [](const trace::Word& word) {
      return !word.text.starts_with('-') && !is_one_of(word.text, {"pipefail", "errexit", "nounset"});
    });
    if (operand == words.end()) return std::nullopt;
    const Stage shell{.words = {words.begin(), operand}};
    ShellOptions options;
    options.take_from(shell);
    return has_option(shell, 'c') ? in_script(operand->text, options) : in_file(operand->text, options);
  }

 private:
  // Each is read once, which also ends a circle.
  std::string text_of(const std::string& name, const std::string& part = {}) {
    const auto path = real_path(join_path(folder_, name));
    if (!path || !is_within(*path, context_.workspace) || !read_.insert(*path + '\0' + part).second)
      return {};
    return read_file(*path, mib).value_or("");
  }

  Finding in_package_script(const std::string& name) {
    const Json package = parse_json(text_of("package.json", name)).value_or(Json());
    const Finding found = in_script(text_member(member(package, "scripts"), name), {});
    return found ? Finding("in package.json, " + *found) : found;
  }

  // Without `options`, the file's first line says what runs it.
  Finding in_file(const std::string& name, std::optional<ShellOptions> options) {
    const std::string text = text_of(name);
    if (!options) {
      if (!text.starts_with("#!")) return std::nullopt;
      const auto runner = trace::parse_script(std::string_view(text).substr(2, text.find('\n') - 2));
      const auto names_shell = [](const trace::Word& word) { return is_a_shell(name_of(word.text)); };
      if (runner.empty() || std::ranges::none_of(runner[0].words, names_shell)) return std::nullopt;
      options.emplace().take_from(runner[0]);
    }
    const Finding found = in_script(text, *options);
    return found ? Finding(fmt::format("in {}, {}", name, *found)) : found;
  }

  Finding in_script(std::string_view script, ShellOptions options) {
    const auto stages = trace::parse_script(script);
    const Stage* work = nullptr;  // The last command of this pipeline whose failure would matter.
    for (std::size_t i = 0; i < stages.size(); ++i) {
      const Stage& stage = stages[i];
      if (stage.program() == "set") options.take_from(stage);
      const bool is_last = i + 1 == stages.size();
      if (work != nullptr && drops_exit_code(stage, options, is_last, script)) {
        return fmt::format("`{} {}` drops the exit code of `{}`", stage.after == "\n" ? ";" : stage.after,
                           stage.program() == "exit" ? "exit 0" : stage.program(), work->name());
      }
      if (Finding found = in_command(stage)) return found;
      if (stage.after != "|") work = nullptr;
      if (!is_chore(stage) && !only_passes_text_on(stage) &&
          !is_one_of(stage.program(), {"test", "[", "[[", "exit"}))
        work = &stage;
    }
    return std::nullopt;
  }

  static bool drops_exit_code(const Stage& stage, const ShellOptions& options, bool is_last,
                              std::string_view script) {
    if (stage.after == "|")
      return !stage.piped && !options.pipefail && only_passes_text_on(stage) &&
             !contains(script, "PIPESTATUS");
    if (!always_succeeds(stage)) return false;
    return stage.after == "||" || (is_last && !options.errexit && is_one_of(stage.after, {";", "\n"}));
  }

  const Context& context_;
  std::string folder_;
  std::set<std::string> read_;
};

}  // namespace

std::optional<std::string> find_hidden_failure(const Context& context, const Op& gate) {
  const auto command = trace::parse_whole_script(shell_words(literal_elements(gate)));
  const Finding found =
      command.empty() ? std::nullopt : ScriptReader(context, gate).in_command(command.back());
  return found ? Finding(to_utf8(*found)) : found;
}

}  // namespace opkit
