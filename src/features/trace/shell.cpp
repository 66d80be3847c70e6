#include "features/trace/shell.hpp"

#include <algorithm>
#include <utility>

#include "core/base/scanning.hpp"
#include "core/base/shell.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit::trace {
namespace {

/// Follows a script's commands, operators and reserved words in their order. In doubt it asks for more proof.
class Flow {
 public:
  /// Other words are passed over.
  void add_syntax(std::string_view word);
  void add_command(std::string_view program, std::string_view first_argument);

  /// One for each command.
  [[nodiscard]] std::vector<Proof> proofs() const;

 private:
  struct Block {
    Proof outside;
    Proof inside;
    bool is_subshell = false;
  };
  struct Command {
    Proof by_branch;
    Proof by_exit;
  };

  std::vector<Block> blocks_;
  std::vector<Command> commands_;
  Proof next_ = Proof::none_needed;
  Proof after_exit_ = Proof::none_needed;
  std::size_t deciding_from_ = 0;  ///< The script's status says nothing about earlier commands.
  bool after_cd_ = false;
  bool list_ended_ = false;
  bool awaits_command_ = false;
  bool block_ended_ = false;
};

void Flow::add_syntax(std::string_view word) {
  const bool in_subshell = !blocks_.empty() && blocks_.back().is_subshell;
  if (word == "&&") {
    next_ = std::max(next_, after_cd_ ? Proof::no_cd_failed : Proof::script_succeeded);
  } else if (is_one_of(word, {"||", "()", "function"})) {
    next_ = Proof::impossible;
  } else if (is_one_of(word, {";", "&"}) || (word == "\n" && !awaits_command_)) {
    next_ = blocks_.empty() ? Proof::none_needed : blocks_.back().inside;
    list_ended_ = true;
  } else if (is_one_of(word, {"(", "{", "if", "for", "select", "while", "until", "case"})) {
    blocks_.push_back({next_, word == "case" ? Proof::impossible : next_, word == "("});
    next_ = blocks_.back().inside;
  } else if (is_one_of(word, {"then", "do"}) && !blocks_.empty()) {
    next_ = blocks_.back().inside = Proof::impossible;
  } else if (word == ")" ? in_subshell : is_one_of(word, {"}", "fi", "done", "esac"}) && !blocks_.empty()) {
    next_ = blocks_.back().outside;
    blocks_.pop_back();
    block_ended_ = true;
    after_cd_ = false;
  }
  if (is_one_of(word, {"||", "&"}) || (word == "|" && block_ended_)) deciding_from_ = commands_.size();
  awaits_command_ |= is_one_of(word, {"&&", "||", "|", "()"});
}

void Flow::add_command(std::string_view program, std::string_view first_argument) {
  if (std::exchange(list_ended_, false)) deciding_from_ = commands_.size();
  commands_.push_back({next_, after_exit_});
  after_cd_ = program == "cd";
  awaits_command_ = block_ended_ = false;
  if (program == "exit") {
    const bool fails = !first_argument.empty() && first_argument != "0" && is_digit(first_argument.front());
    after_exit_ = std::max(after_exit_, fails ? Proof::script_succeeded : Proof::impossible);
  } else if (program == "set" && first_argument.starts_with("-e")) {
    after_exit_ = std::max(after_exit_, Proof::script_succeeded);
  }
}

std::vector<Proof> Flow::proofs() const {
  std::vector<Proof> all;
  for (const auto& [by_branch, by_exit] : commands_) {
    const bool overruled = by_branch == Proof::script_succeeded && all.size() < deciding_from_;
    all.push_back(overruled ? Proof::impossible : std::max(by_branch, by_exit));
  }
  return all;
}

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
  explicit ScriptParser(bool with_substitutions) : with_substitutions_(with_substitutions) {}

  std::vector<Stage> parse(std::string_view script) {
    for (auto& token : shell_tokens(script)) add_token(std::move(token));
    end_stage("");
    const auto proofs = flow_.proofs();
    for (std::size_t at = 0; at < stages_.size(); ++at) stages_[at].proof = proofs[at];
    for (const auto& [from, to] : pipes_) stages_[to].input = printed_by(stages_[from]);
    return std::move(stages_);
  }

 private:
  void add_token(ShellToken token) {
    substitutions_.insert(substitutions_.end(), token.substitutions.begin(), token.substitutions.end());
    Word word{std::move(token.text), token.expands};
    if (token.kind == ShellToken::Kind::separator) {
      end_stage(token.sign);
    } else if (token.kind == ShellToken::Kind::word) {
      words_.push_back(std::move(word));
    } else if (token.sign.starts_with('<')) {
      reads_other_input_ = true;
      if (token.sign.starts_with("<<")) input_ = std::move(word);
    }
  }

  void add_stage(Stage stage) {
    flow_.add_command(stage.program(), stage.words.size() > 1 ? std::string_view(stage.words[1].text) : "");
    stages_.push_back(std::move(stage));
  }

  void add_substitutions() {
    for (const auto& script : std::exchange(substitutions_, {})) {
      if (with_substitutions_) add_stage({{{std::string(substitution)}, {script}}});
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
      add_stage({.words = std::exchange(words_, {}), .after = last_sign_, .input = std::move(input_)});
    }
    input_.reset();
    reads_other_input_ = false;
    if (has_command || sign != "\n") pipe_from_.reset();
    if (has_words || sign != "\n") last_sign_ = sign;
    if (has_command && sign == "|") pipe_from_ = stages_.size() - 1;
    // After `done` or `)`, the pipe takes the output of the last command inside.
    if (sign == "|" && !stages_.empty()) {
      stages_.back().piped = true;
      stages_.back().ends_group = !has_command;
    }
    flow_.add_syntax(sign);
  }

  bool with_substitutions_;
  std::vector<Stage> stages_;
  std::vector<std::pair<std::size_t, std::size_t>> pipes_;  // Between stages.
  Flow flow_;
  // Of the stage that is being read.
  std::vector<Word> words_;
  Strings substitutions_;
  std::optional<Word> input_;
  std::optional<std::size_t> pipe_from_;
  bool reads_other_input_ = false;
  std::string_view last_sign_;
};

}  // namespace

std::string_view Stage::program() const {
  const std::string_view path = words.front().text;
  return path.substr(path.rfind('/') + 1);
}

bool Stage::has(std::string_view word) const {
  return std::ranges::find(words, word, &Word::text) != words.end();
}

std::vector<Stage> parse_script(std::string_view script) {
  return ScriptParser(false).parse(script.substr(0, longest_script));
}

std::vector<Stage> parse_whole_script(std::string_view script) { return ScriptParser(true).parse(script); }

std::string inner_script(std::string command) {
  auto stages = parse_script(command);
  if (stages.size() != 1) return command;
  Stage& stage = stages.front();
  const bool wraps = stage.words.size() == 3 && is_one_of(stage.program(), {"bash", "sh", "zsh", "dash"}) &&
                     is_one_of(stage.words[1].text, {"-c", "-lc"});
  return wraps ? std::move(stage.words[2].text) : std::move(command);
}

}  // namespace opkit::trace
