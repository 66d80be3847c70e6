#include "trace/shell.hpp"

#include <algorithm>

#include "base/scanning.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace opkit::trace {
namespace {

constexpr std::size_t longest_script = 16 * kib;

bool is_assignment(std::string_view word) {
  const auto sign = word.find('=');
  return sign != std::string_view::npos && sign > 0 && word.find_first_of("/- ") > sign;
}

// How many words stand before the program.
std::size_t lead_of(const std::vector<Word>& words) {
  bool wrapped = false;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index].text;
    if (is_one_of(word, {"for", "case", "select", "function", "done", "fi", "esac", "}"})) break;
    if (is_one_of(word, {"timeout", "time", "env", "sudo", "nice", "nohup", "stdbuf", "exec"})) {
      wrapped = true;
    } else if (!word.empty() && !is_assignment(word) &&
               !is_one_of(word, {"do", "if", "then", "elif", "else", "while", "until", "!", "{"}) &&
               !(wrapped && (word.starts_with('-') || is_digit(word.front())))) {
      return index;
    }
  }
  return words.size();
}

class ScriptParser {
 public:
  explicit ScriptParser(std::string_view script) : rest_(script) {}

  std::vector<Stage> parse() {
    while (!rest_.empty()) {
      if (take(" ") || take("\t") || take("\r") || take("\\\n")) continue;
      if (take("#")) {
        take_until('\n');
      } else if (take("\n")) {
        end_stage(false);
        skip_here_document();
      } else if (take("&>") || rest_.front() == '<' || rest_.front() == '>') {
        skip_redirection();
      } else if (take("||") || take("&") || take(";") || take("(") || take(")")) {
        end_stage(false);
      } else if (take("|&") || take("|")) {
        end_stage(true);
      } else {
        add_word();
      }
    }
    end_stage(false);
    return std::move(stages_);
  }

 private:
  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string_view take_bytes(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_until(char end) { return take_bytes(rest_.find(end)); }

  void add_word() {
    Word word = take_word();
    const bool is_descriptor = word.text.size() == 1 && is_digit(word.text.front()) &&
                               (rest_.starts_with('>') || rest_.starts_with('<'));
    if (!is_descriptor) words_.push_back(std::move(word));
  }

  static bool ends_word(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == ';' || c == '&' || c == '|' || c == '<' ||
           c == '>' || c == '(' || c == ')';
  }

  Word take_word() {
    Word word{.expands = rest_.starts_with('~')};
    bool quoted = false;
    while (!rest_.empty() && (quoted || !ends_word(rest_.front()))) {
      const char c = take_bytes(1).front();
      if (c == '"') {
        quoted = !quoted;
      } else if (c == '\'' && !quoted) {
        word.text += take_until('\'');
        take("'");
      } else if (c == '\\') {
        if (quoted && rest_.substr(0, 1).find_first_of("\"\\$`\n") != 0) word.text += c;
        if (!take("\n")) word.text += take_bytes(1);
      } else {
        word.text += c;
        word.expands = word.expands || c == '$' || c == '`' || (!quoted && (c == '*' || c == '?'));
        if (c == '$' && rest_.starts_with('(')) word.text += take_parentheses();
        if (c == '`') word.text += take_bytes(size_through('`'));
      }
    }
    return word;
  }

  [[nodiscard]] std::size_t size_through(char end) const {
    return std::min(rest_.find(end), rest_.size()) + 1;
  }

  std::string_view take_parentheses() {
    std::size_t size = 0;
    for (int depth = 0; size < rest_.size() && (size == 0 || depth > 0); ++size) {
      if (rest_[size] == '(') ++depth;
      if (rest_[size] == ')') --depth;
    }
    return take_bytes(size);
  }

  void skip_redirection() {
    const bool here_document = rest_.starts_with("<<") && !rest_.starts_with("<<<");
    take_bytes(rest_.find_first_not_of("<>&|-"));
    if (rest_.starts_with('(')) {
      words_.push_back({std::string(take_parentheses()), true});
      return;
    }
    take_bytes(rest_.find_first_not_of(" \t"));
    Word target = take_word();
    if (here_document) here_end_ = std::move(target.text);
  }

  void skip_here_document() {
    while (!here_end_.empty() && !rest_.empty()) {
      if (trim(take_bytes(size_through('\n'))) == here_end_) here_end_.clear();
    }
  }

  void end_stage(bool piped) {
    words_.erase(words_.begin(), words_.begin() + static_cast<std::ptrdiff_t>(lead_of(words_)));
    if (!words_.empty()) stages_.push_back({std::exchange(words_, {})});
    // After `done` or `)`, the pipe takes the output of the last command inside.
    if (piped && !stages_.empty()) stages_.back().piped = true;
  }

  std::string_view rest_;
  std::vector<Word> words_;
  std::vector<Stage> stages_;
  std::string here_end_;
};

int subcommand_depth(std::string_view program) {
  if (is_one_of(program, {"gh", "glab", "aws", "gcloud", "az"})) return 2;
  const bool has_one =
      is_one_of(program, {"git",    "npm",    "pnpm",    "yarn", "bun",       "npx",       "cargo", "go",
                          "docker", "podman", "kubectl", "helm", "pip",       "pip3",      "uv",    "poetry",
                          "dotnet", "apt",    "apt-get", "brew", "systemctl", "terraform", "opkit"});
  return has_one || program.starts_with("python") ? 1 : 0;
}

bool could_be_subcommand(std::string_view word) {
  constexpr std::size_t longest_subcommand = 20;
  return !word.empty() && word.size() <= longest_subcommand &&
         std::ranges::all_of(word, [](char c) { return (c >= 'a' && c <= 'z') || c == '-' || is_digit(c); });
}

}  // namespace

std::string_view Stage::program() const {
  const std::string_view path = words.front().text;
  return path.substr(path.rfind('/') + 1);
}

bool Stage::has(std::string_view word) const {
  return std::ranges::find(words, word, &Word::text) != words.end();
}

std::string Stage::name() const {
  constexpr std::size_t longest_program = 128;
  std::string text(utf8_head(program(), longest_program));
  int depth = subcommand_depth(program());
  for (std::size_t index = 1; index < words.size() && depth > 0; ++index) {
    const std::string& word = words[index].text;
    if (is_one_of(word, {"-C", "-c", "-R", "--repo"})) {
      ++index;
    } else if (!is_one_of(word, {"-m", "--no-pager"})) {
      if (word.starts_with('-') || !could_be_subcommand(word)) break;
      text.append(" ").append(word);
      --depth;
    }
  }
  return text;
}

std::vector<Stage> parse_script(std::string_view script) {
  return ScriptParser(script.substr(0, longest_script)).parse();
}

std::string inner_script(std::string command) {
  auto stages = parse_script(command);
  if (stages.size() != 1) return command;
  Stage& stage = stages.front();
  const bool wraps = stage.words.size() == 3 && is_one_of(stage.program(), {"bash", "sh", "zsh", "dash"}) &&
                     is_one_of(stage.words[1].text, {"-c", "-lc"});
  return wraps ? std::move(stage.words[2].text) : std::move(command);
}

}  // namespace opkit::trace
