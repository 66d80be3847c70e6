#include "features/trace/shell.hpp"

#include <algorithm>
#include <utility>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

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
    if (is_one_of(word, {"for", "case", "select", "done", "fi", "esac", "}"})) break;
    if (word == "function") {
      ++index;
    } else if (is_one_of(word, {"timeout", "time", "env", "sudo", "nice", "nohup", "stdbuf", "exec"})) {
      wrapped = true;
    } else if (!word.empty() && !is_assignment(word) &&
               !is_one_of(word, {"do", "if", "then", "elif", "else", "while", "until", "!", "{"}) &&
               !(wrapped && (word.starts_with('-') || is_digit(word.front())))) {
      return index;
    }
  }
  return words.size();
}

// What `echo`, `printf` or `cat` prints, where the script spells that out.
std::optional<Word> printed_by(const Stage& stage) {
  const auto& words = stage.words;
  if (stage.program() == "cat" && words.size() == 1) return stage.input;
  if (!is_one_of(stage.program(), {"echo", "printf"}) || words.size() < 2) return std::nullopt;
  const bool as_it_is = words.size() == 3 && is_one_of(words[1].text, {"-n", "%s", "%s\\n"});
  if (words.size() > 2 && !as_it_is) return std::nullopt;
  Word text = words.back();
  text.expands |= !as_it_is && stage.program() == "printf" && contains(text.text, "%");
  return text;
}

class ScriptParser {
 public:
  ScriptParser(std::string_view script, bool with_substitutions)
      : rest_(script), with_substitutions_(with_substitutions) {}

  std::vector<Stage> parse() {
    while (!rest_.empty()) {
      if (take(" ") || take("\t") || take("\r") || take("\\\n")) continue;
      if (take("#")) {
        take_until('\n');
      } else if (take("&>") || rest_.front() == '<' || rest_.front() == '>') {
        take_redirection();
      } else if (const auto sign = take_operator(); !sign.empty()) {
        end_stage(sign);
        if (sign == "\n") take_here_document();
      } else {
        add_word();
      }
    }
    end_stage("");
    const auto proofs = flow_.proofs();
    for (std::size_t at = 0; at < stages_.size(); ++at) stages_[at].proof = proofs[at];
    for (const auto& [from, to] : pipes_) stages_[to].input = printed_by(stages_[from]);
    return std::move(stages_);
  }

 private:
  std::string_view take_operator() {
    if (take("|&")) return "|";
    for (const std::string_view sign : {"\n", "&&", "||", "()", "&", ";", "(", ")", "|"}) {
      if (take(sign)) return sign;
    }
    return {};
  }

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
        word.text += take_substitution(c);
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
    const std::string_view taken = take_bytes(size);
    substitutions_.push_back(taken);
    return taken;
  }

  // The rest of one that `first` starts.
  std::string_view take_substitution(char first) {
    if (first == '$' && rest_.starts_with('(')) return take_parentheses();
    if (first != '`') return {};
    substitutions_.push_back(rest_.substr(0, rest_.find('`')));
    return take_bytes(size_through('`'));
  }

  void take_redirection() {
    const std::string_view sign = take_bytes(rest_.find_first_not_of("<>&|-"));
    if (rest_.starts_with('(')) {
      words_.push_back({std::string(take_parentheses()), true});
      return;
    }
    take_bytes(rest_.find_first_not_of(" \t"));
    const bool quoted = rest_.substr(0, 1).find_first_of("'\"\\") == 0;
    Word target = take_word();
    reads_other_input_ |= sign.starts_with('<');
    if (sign == "<<<") {
      input_ = std::move(target);
    } else if (sign.starts_with("<<")) {
      here_ = {.end = std::move(target.text), .quoted = quoted};
    }
  }

  void take_here_document() {
    const HereDocument here = std::exchange(here_, {});
    if (here.end.empty()) return;
    std::string text;
    while (!rest_.empty()) {
      const std::string_view line = take_bytes(size_through('\n'));
      if (trim(line) == here.end) break;
      text += line;
    }
    const bool expands = !here.quoted && text.find_first_of("$`") != std::string::npos;
    if (here.reader) stages_[*here.reader].input = {text, expands};
    if (!expands) return;
    const std::string_view after = std::exchange(rest_, text);
    while (!rest_.empty()) {
      if (take("\\"))
        take_bytes(1);
      else
        take_substitution(take_bytes(1).front());
    }
    add_substitutions();
    rest_ = after;
  }

  void add_stage(Stage stage) {
    flow_.add_command(stage.program(), stage.words.size() > 1 ? std::string_view(stage.words[1].text) : "");
    stages_.push_back(std::move(stage));
  }

  void add_substitutions() {
    for (const auto script : std::exchange(substitutions_, {})) {
      if (with_substitutions_) add_stage({{{std::string(substitution)}, {std::string(script)}}});
    }
  }

  void end_stage(std::string_view sign) {
    const auto lead = words_.begin() + static_cast<std::ptrdiff_t>(lead_of(words_));
    for (auto word = words_.begin(); word != lead; ++word) flow_.add_syntax(word->text);
    if (lead != words_.begin() &&
        is_one_of(words_.front().text, {"{", "then", "else", "do", "}", "fi", "done", "esac"}))
      last_sign_ = "(";
    const bool has_words = !words_.empty();
    words_.erase(words_.begin(), lead);
    add_substitutions();
    const bool has_command = !words_.empty();
    if (has_command) {
      if (pipe_from_ && !reads_other_input_) pipes_.emplace_back(*pipe_from_, stages_.size());
      if (!here_.end.empty() && !here_.reader) here_.reader = stages_.size();
      add_stage({.words = std::exchange(words_, {}), .after = last_sign_, .input = std::move(input_)});
    }
    input_.reset();
    reads_other_input_ = false;
    if (has_command || sign != "\n") pipe_from_.reset();
    if (has_words || sign != "\n") last_sign_ = sign;
    if (has_command && sign == "|") pipe_from_ = stages_.size() - 1;
    // After `done` or `)`, the pipe takes the output of the last command inside.
    if (sign == "|" && !stages_.empty()) stages_.back().piped = true;
    flow_.add_syntax(sign);
  }

  struct HereDocument {
    std::string end;
    bool quoted;
    std::optional<std::size_t> reader;
  };

  std::string_view rest_;
  bool with_substitutions_;
  std::vector<Stage> stages_;
  std::vector<std::pair<std::size_t, std::size_t>> pipes_;  // Between stages.
  Flow flow_;
  HereDocument here_{};
  // Of the stage that is being read.
  std::vector<Word> words_;
  std::vector<std::string_view> substitutions_;
  std::optional<Word> input_;
  std::optional<std::size_t> pipe_from_;
  bool reads_other_input_ = false;
  std::string_view last_sign_;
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
  return ScriptParser(script.substr(0, longest_script), false).parse();
}

std::vector<Stage> parse_whole_script(std::string_view script) { return ScriptParser(script, true).parse(); }

std::string inner_script(std::string command) {
  auto stages = parse_script(command);
  if (stages.size() != 1) return command;
  Stage& stage = stages.front();
  const bool wraps = stage.words.size() == 3 && is_one_of(stage.program(), {"bash", "sh", "zsh", "dash"}) &&
                     is_one_of(stage.words[1].text, {"-c", "-lc"});
  return wraps ? std::move(stage.words[2].text) : std::move(command);
}

}  // namespace opkit::trace
