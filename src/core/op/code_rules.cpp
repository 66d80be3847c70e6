#include <algorithm>
#include <array>
#include <span>

#include "core/base/text.hpp"
#include "core/op/fields.hpp"
#include "core/op/rules.hpp"
#include "core/op/template.hpp"

namespace opkit {
namespace {

enum class ScriptPlace : std::uint8_t {
  option_value,    // python -c SCRIPT
  operand_if_set,  // sh -c [OPTIONS] SCRIPT
  operand,         // awk SCRIPT, unless an option gave one
  any_option,      // su USER -c SCRIPT
};

using WordList = std::array<std::string_view, 12>;  // Unused places are empty.

bool is_listed(std::string_view word, std::span<const std::string_view> list) {
  return !word.empty() && std::ranges::find(list, word) != list.end();
}

struct Interpreter {
  WordList names;
  ScriptPlace place;
  WordList script_options;
  WordList value_options;  // They take the next word.
  WordList file_options;   // They name a script that is kept elsewhere.
  std::string_view fix;
  bool takes_limited_values = false;  // It has no arguments to pass a value by.
};

constexpr std::string_view shell_fix =
    R"(pass it as an argument and use "$1" in the script: ["sh", "-c", 'echo "$1"', "sh", "{name}"])";
constexpr std::string_view script_argument_fix =
    R"(pass it after the script, which reads it as its first argument, as a shell reads "$1")";

constexpr std::array<Interpreter, 13> interpreters{{
    {{"sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "mksh", "yash", "csh", "tcsh"},
     ScriptPlace::operand_if_set,
     {"-c"},
     {"-o", "-O", "+o", "+O", "--rcfile", "--init-file"},
     {},
     shell_fix},
    {{"fish"},
     ScriptPlace::option_value,
     {"-c", "-C", "--command", "--init-command"},
     {},
     {},
     script_argument_fix},
    {{"su", "runuser", "script", "flock", "npx"},
     ScriptPlace::any_option,
     {"-c", "--command", "--call"},
     {},
     {},
     shell_fix},
    {{"env"}, ScriptPlace::option_value, {"-S", "--split-string"}, {"-u", "-C"}, {}, shell_fix},
    {{"python", "pypy", "ipython"},
     ScriptPlace::option_value,
     {"-c"},
     {"-W", "-X"},
     {"-m"},
     R"(pass it after the script and read sys.argv[1], as a shell reads "$1")"},
    {{"node", "nodejs", "bun", "tsx", "ts-node"},
     ScriptPlace::option_value,
     {"-e", "-p", "-pe", "--eval", "--print"},
     {"-r", "-C", "--require", "--import", "--loader", "--input-type", "--conditions", "--env-file"},
     {},
     R"(pass it after the script and "--" and read process.argv[1], as a shell reads "$1")"},
    {{"perl"}, ScriptPlace::option_value, {"-e", "-E"}, {"-I", "-M", "-m"}, {}, script_argument_fix},
    {{"ruby", "jruby"}, ScriptPlace::option_value, {"-e"}, {"-I", "-r", "-C", "-E"}, {}, script_argument_fix},
    {{"php"},
     ScriptPlace::option_value,
     {"-r", "-B", "-R", "-E", "--run"},
     {"-d", "-c"},
     {"-f"},
     script_argument_fix},
    {{"lua", "luajit", "R", "Rscript", "julia", "osascript", "elixir", "groovy"},
     ScriptPlace::option_value,
     {"-e", "-E", "--eval"},
     {"-l"},
     {},
     script_argument_fix},
    {{"pwsh", "powershell", "expect", "guile"},
     ScriptPlace::option_value,
     {"-c", "-Command", "-command"},
     {"-ExecutionPolicy"},
     {"-f", "-File"},
     script_argument_fix},
    {{"awk", "gawk", "mawk", "nawk"},
     ScriptPlace::operand,
     {"-e", "--source"},
     {"-v", "-F", "-i", "--assign", "--field-separator"},
     {"-f", "-E", "--file"},
     R"(pass it as a variable, as a shell gets "$1": ["awk", "-v", "value={name}", "$1 == value"])"},
    {{"sed", "gsed"},
     ScriptPlace::operand,
     {"-e", "--expression"},
     {"-l"},
     {"-f", "--file"},
     R"(sed has no "$1" and can run commands: limit the argument with choices or a pattern)",
     true},
}};

// Their first plain operand is a program.
constexpr auto plain_wrappers = std::to_array<std::string_view>(
    {"env", "timeout", "nice", "nohup", "setsid", "stdbuf", "time", "xargs", "sudo", "doas", "busybox"});
// They start a program that is named somewhere among their arguments.
constexpr auto other_wrappers = std::to_array<std::string_view>(
    {"ionice",  "chrt",    "taskset", "flock",    "chroot",     "unshare", "nsenter", "setpriv",
     "prlimit", "runuser", "strace",  "valgrind", "xvfb-run",   "find",    "fd",      "docker",
     "podman",  "kubectl", "ssh",     "srun",     "uv",         "uvx",     "poetry",  "pipenv",
     "pdm",     "hatch",   "conda",   "mamba",    "micromamba", "pixi",    "npx",     "npm",
     "pnpm",    "yarn",    "bundle",  "mise",     "direnv",     "nix"});

struct RunWord {
  std::string_view text;
  Template placeholders;
  bool may_vanish = false;
};

using RunWords = std::span<const RunWord>;

bool may_be_absent(const TemplatePiece& piece) {
  return std::ranges::any_of(piece.path, [](const Argument* step) {
    return !step->required() && (step->default_value.is_null() || step->list);
  });
}

std::vector<RunWord> run_words(const Op& op) {
  std::vector<RunWord> words;
  for (const auto& group : op.run) {
    bool may_vanish = false;
    for (const auto& element : group) {
      RunWord word{element, placeholders_in(element, op.arguments)};
      may_vanish |= std::ranges::any_of(word.placeholders, may_be_absent);
      if (word.placeholders.size() == 1 && element == "{" + word.placeholders[0].text + "}") {
        if (const auto& flag = word.placeholders[0].path.back()->flag; flag.starts_with('-'))
          word.text = flag;
      }
      words.push_back(std::move(word));
    }
    for (auto& word : std::span(words).last(group.size())) word.may_vanish = may_vanish;
  }
  return words;
}

// "/usr/bin/python3.11" is "python".
std::string_view program_family(std::string_view program) {
  program.remove_prefix(program.rfind('/') + 1);
  return program.substr(0, program.find_last_not_of("0123456789.-") + 1);
}

enum class OptionRole : std::uint8_t { plain, script, value, file };

struct OptionUse {
  OptionRole role = OptionRole::plain;
  bool attached = false;  // Its value is in the same word.
};

OptionRole role_of_option(const Interpreter& interpreter, std::string_view option) {
  if (is_listed(option, interpreter.script_options)) return OptionRole::script;
  if (is_listed(option, interpreter.value_options)) return OptionRole::value;
  return is_listed(option, interpreter.file_options) ? OptionRole::file : OptionRole::plain;
}

OptionUse read_option_word(const Interpreter& interpreter, std::string_view word) {
  const auto name = word.substr(0, word.find('='));
  if (const auto role = role_of_option(interpreter, name);
      role != OptionRole::plain || word.starts_with("--")) {
    return {role, name != word};
  }
  for (std::size_t i = 1; i < word.size() && word[i] != '{' && word[i] != '.'; ++i) {
    const auto role = role_of_option(interpreter, std::string{word[0], word[i]});
    if (role != OptionRole::plain) return {role, i + 1 < word.size()};
  }
  return {};
}

struct Scripts {
  std::vector<const RunWord*> words;
  bool from_stdin = false;
};

Scripts shell_scripts(const Interpreter& shell, RunWords words) {
  Scripts scripts{.from_stdin = true};
  bool has_script = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto text = words[i].text;
    if (text.starts_with("--")) {
      if (is_listed(text, shell.value_options)) ++i;
    } else if (text.starts_with('-') || text.starts_with('+')) {
      has_script |= contains(text, "c");
      if (!has_script && contains(text, "s")) break;
      if (text.find_first_of("oO") != std::string_view::npos) ++i;
    } else {
      scripts.from_stdin = false;
      if (has_script) scripts.words.push_back(&words[i]);
      if (!words[i].may_vanish) break;
    }
  }
  return scripts;
}

// After python's -c or -m, every word belongs to the script.
bool ends_options(const Interpreter& interpreter, OptionRole role) {
  return role == OptionRole::file ? interpreter.place != ScriptPlace::operand
                                  : interpreter.script_options == WordList{"-c"};
}

// `words` are those after the interpreter's name.
Scripts scripts_of(const Interpreter& interpreter, RunWords words) {
  if (interpreter.place == ScriptPlace::operand_if_set) return shell_scripts(interpreter, words);
  Scripts scripts;
  bool given = false;
  const bool by_operand = interpreter.place == ScriptPlace::operand;
  for (std::size_t i = 0; i < words.size() && words[i].text != "-"; ++i) {
    if (!words[i].text.starts_with('-')) {
      if (by_operand && !given) scripts.words.push_back(&words[i]);
      if (words[i].may_vanish) continue;
      given = true;
      // GNU programs go on reading options after an operand.
      if (interpreter.place == ScriptPlace::option_value) break;
      continue;
    }
    if (words[i].text == "--" && given) break;
    const auto [role, attached] = read_option_word(interpreter, words[i].text);
    if (role == OptionRole::plain) continue;
    if (!attached && ++i == words.size()) break;
    if (role == OptionRole::script) scripts.words.push_back(&words[i]);
    given |= role != OptionRole::value && !words[i].may_vanish;
    if (given && ends_options(interpreter, role)) break;
  }
  scripts.from_stdin = !given;
  return scripts;
}

bool is_free_text(const TemplatePiece& piece) {
  const Argument& argument = *piece.path.back();
  if (is_structured(argument)) return true;
  return (argument.type == ArgumentType::string || argument.type == ArgumentType::path) &&
         argument.choices.empty() && argument.pattern.empty();
}

Flaw script_flaw(const char* key, std::string_view program, const TemplatePiece& piece,
                 std::string_view fix) {
  return {key,
          fmt::format("the placeholder {{{}}} is inside the script of {}, where a value would run as code",
                      piece.text, program),
          fmt::format("{0}; for literal braces write {{{{{1}}}}}", fix, piece.text)};
}

std::optional<Flaw> find_script_flaw(const Op& op, RunWords command) {
  const auto program = program_family(command.front().text);
  const auto* interpreter = std::ranges::find_if(
      interpreters, [&](const Interpreter& row) { return is_listed(program, row.names); });
  if (interpreter == interpreters.end()) return std::nullopt;
  const auto scripts = scripts_of(*interpreter, command.subspan(1));
  for (const auto* word : scripts.words) {
    for (const auto& piece : word->placeholders) {
      if (interpreter->takes_limited_values && !is_free_text(piece)) continue;
      return script_flaw("run", program, piece, interpreter->fix);
    }
  }
  // Input that is one placeholder and nothing else is plainly meant to be the caller's own script.
  if (scripts.from_stdin && op.stdin_template &&
      parse_template(trim(*op.stdin_template), op.arguments).size() > 1) {
    return script_flaw("stdin", program, placeholders_in(*op.stdin_template, op.arguments).front(),
                       interpreter->fix);
  }
  return std::nullopt;
}

std::optional<Flaw> find_wrapped_program_flaw(RunWords words) {
  bool wants_duration = false;
  bool after_option = false;
  for (const auto& word : words) {
    const bool maybe_value = std::exchange(after_option, word.text.starts_with('-') && word.text != "--");
    if (word.text.starts_with('-') || contains(word.text, "=")) continue;
    if (word.placeholders.empty() && is_listed(program_family(word.text), plain_wrappers)) {
      wants_duration = program_family(word.text) == "timeout";
    } else if (wants_duration) {
      wants_duration = maybe_value;
    } else if (word.placeholders.empty()) {
      if (word.text.find_first_not_of("0123456789") != std::string_view::npos) break;
    } else if (!maybe_value && is_free_text(word.placeholders.front())) {
      return Flaw{"run",
                  fmt::format("{} would choose the program that {} starts", in_quotes(word.text),
                              in_quotes(words.front().text)),
                  "name the program in run, and declare one op for each program"};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Flaw> find_code_flaw(const Op& op) {
  const auto words = run_words(op);
  if (words.empty()) return std::nullopt;
  const auto program = program_family(words.front().text);
  const bool plain = is_listed(program, plain_wrappers);
  const std::size_t candidates = plain || is_listed(program, other_wrappers) ? words.size() : 1;
  for (std::size_t i = 0; i < candidates; ++i) {
    if (auto flaw = find_script_flaw(op, std::span(words).subspan(i))) return flaw;
  }
  return plain ? find_wrapped_program_flaw(words) : std::nullopt;
}

}  // namespace opkit
