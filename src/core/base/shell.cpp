#include "core/base/shell.hpp"

#include <algorithm>
#include <utility>

#include "core/base/scanning.hpp"

namespace opkit {
namespace {

constexpr std::string_view shell_word_ends = " \t\r\n;&|<>()";

class ShellLexer {
 public:
  explicit ShellLexer(std::string_view script) : size_(script.size()), rest_(script) {}

  std::vector<ShellToken> tokens() && {
    while (!rest_.empty()) {
      if (take(" ") || take("\t") || take("\r") || take("\\\n")) continue;
      if (take("#")) {
        take_bytes(rest_.find('\n'));
        continue;
      }
      tokens_.push_back(take_token());
      tokens_.back().end = size_ - rest_.size();
      if (tokens_.back().sign != "\n") continue;
      for (const auto& [index, quoted] : std::exchange(here_documents_, {}))
        take_here_document(tokens_[index], quoted);
    }
    for (const auto& [index, quoted] : here_documents_) tokens_[index].text.clear();
    return std::move(tokens_);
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

  [[nodiscard]] bool has_at(std::size_t offset, std::string_view choices) const {
    return offset < rest_.size() && choices.find(rest_[offset]) != std::string_view::npos;
  }

  ShellToken take_token() {
    if (is_digit(rest_.front()) && has_at(1, "<>")) take_bytes(1);  // A descriptor's number.
    if (rest_.starts_with("&>") || has_at(0, "<>")) return take_redirection();
    if (take("|&")) return {ShellToken::Kind::separator, "|"};
    for (const std::string_view sign : {"\n", "&&", "||", "()", "&", ";", "(", ")", "|"}) {
      if (take(sign)) return {ShellToken::Kind::separator, sign};
    }
    return take_word();
  }

  ShellToken take_word() {
    ShellToken word{.expands = rest_.starts_with('~')};
    bool quoted = false;
    while (!rest_.empty() && (quoted || !has_at(0, shell_word_ends))) {
      const char c = take_bytes(1).front();
      if (c == '"') {
        quoted = !quoted;
      } else if (c == '\'' && !quoted) {
        word.text += take_until(rest_, '\'');
      } else if (c == '\\') {
        if (quoted && !has_at(0, "\"\\$`\n")) word.text += c;
        if (!take("\n")) word.text += take_bytes(1);
      } else {
        word.text += c;
        word.expands = word.expands || c == '$' || c == '`' || (!quoted && (c == '*' || c == '?'));
        word.text += take_substitution(c, word);
      }
    }
    return word;
  }

  std::string_view take_parentheses(ShellToken& owner) {
    std::size_t size = 0;
    for (int depth = 0; size < rest_.size() && (size == 0 || depth > 0); ++size) {
      if (rest_[size] == '(') ++depth;
      if (rest_[size] == ')') --depth;
    }
    owner.substitutions.emplace_back(rest_.substr(0, size));
    return take_bytes(size);
  }

  // The rest of the substitution that `first` starts, if it starts one.
  std::string_view take_substitution(char first, ShellToken& owner) {
    if (first == '$' && rest_.starts_with('(')) return take_parentheses(owner);
    if (first != '`') return {};
    return take_bytes(owner.substitutions.emplace_back(rest_.substr(0, rest_.find('`'))).size() + 1);
  }

  ShellToken take_redirection() {
    const std::string_view sign = take_bytes(rest_.find_first_not_of("<>&|-"));
    if (rest_.starts_with('(')) {  // A process substitution, which is a word.
      ShellToken word{.expands = true};
      word.text = take_parentheses(word);
      return word;
    }
    if (sign.ends_with("&-")) return {ShellToken::Kind::redirection, sign};
    take_bytes(rest_.find_first_not_of(" \t"));
    if (sign == "<<" || sign == "<<-") here_documents_.emplace_back(tokens_.size(), has_at(0, "'\"\\"));
    ShellToken target = take_word();
    target.kind = ShellToken::Kind::redirection;
    target.sign = sign;
    return target;
  }

  // Until now, the redirection's text is the word that ends the document.
  void take_here_document(ShellToken& redirection, bool quoted) {
    const std::string last_line = std::exchange(redirection.text, {});
    while (!rest_.empty()) {
      const std::string_view line = take_bytes(std::min(rest_.find('\n'), rest_.size()) + 1);
      if (trim(line) == last_line) break;
      redirection.text += line;
    }
    redirection.expands = !quoted && redirection.text.find_first_of("$`") != std::string::npos;
    for (ShellLexer body(redirection.text); redirection.expands && !body.rest_.empty();) {
      const char c = body.take_bytes(1).front();
      c == '\\' ? body.take_bytes(1) : body.take_substitution(c, redirection);
    }
  }

  std::size_t size_;
  std::string_view rest_;
  std::vector<ShellToken> tokens_;
  /// Those of the current line: each one's token, and whether its last line was given in quotes.
  std::vector<std::pair<std::size_t, bool>> here_documents_;
};

void add_simple_commands(std::string_view script, int depth, std::vector<Strings>& commands) {
  constexpr int deepest_script = 4;
  if (depth > deepest_script || script.find_first_of(" \t") == std::string_view::npos) return;
  Strings words;
  for (auto& token : shell_tokens(script)) {
    for (const auto& inner : token.substitutions) add_simple_commands(inner, depth + 1, commands);
    add_simple_commands(token.text, depth + 1, commands);
    if (token.kind == ShellToken::Kind::word) words.push_back(std::move(token.text));
    if (token.kind == ShellToken::Kind::separator && !words.empty())
      commands.push_back(std::exchange(words, {}));
  }
  if (!words.empty()) commands.push_back(std::move(words));
}

}  // namespace

std::vector<ShellToken> shell_tokens(std::string_view script) { return ShellLexer(script).tokens(); }

std::vector<Strings> simple_commands(const Strings& argv) {
  std::vector<Strings> commands;
  if (!argv.empty()) commands.push_back(argv);
  for (const auto& element : argv) add_simple_commands(element, 0, commands);
  return commands;
}

}  // namespace opkit
