#include "surfaces/cli/completion.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/base/columns.hpp"
#include "core/base/shell.hpp"
#include "surfaces/cli/dispatch.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/cli/op_arguments.hpp"

namespace opkit::cli {
namespace {

// Stands for the word being typed, so that the real parser shows where that word would go.
constexpr std::string_view cursor_word{"\0", 1};

struct Offer {
  std::string_view kind = "words";
  std::vector<std::pair<std::string, std::string>> words;  ///< Each with its description.
};

// The next word of each command whose name starts with the words of `group`.
Offer offer_commands(const std::string& group) {
  const std::string prefix = group.empty() ? "" : group + ' ';
  Offer offer;
  for (const auto& entry : command_table()) {
    if (entry.summary.empty() || !entry.name.starts_with(prefix)) continue;
    const auto rest = split(entry.name.substr(prefix.size()), ' ');
    if (rest.size() == 1) {
      offer.words.emplace_back(rest.front(), entry.summary);
    } else if (offer.words.empty() || offer.words.back().first != rest.front()) {
      offer.words.emplace_back(rest.front(), fmt::format("The {} commands", rest.front()));
    }
  }
  return offer;
}

Offer offer_values(const Argument& argument) {
  if (argument.choices.empty() && argument.type == ArgumentType::path) return {.kind = "files"};
  if (argument.type == ArgumentType::boolean) return {.words = {{"true", ""}, {"false", ""}}};
  Offer offer;
  for (const auto& choice : argument.choices) offer.words.emplace_back(in_words(choice), "");
  return offer;
}

/// Reads a line in the stages in which it would be run, as far as it goes.
class Completer {
 public:
  Completer(Invocation& invocation, Strings words) : invocation_(&invocation) {
    line_.operands = std::move(words);
    read_command();
    if (!command_) return;
    flags_ = command_->flags + common_flags();
    read_flags(line_, flags_,
               command_->operands == Operands::plain ? FlagsEnd::at_separator : FlagsEnd::at_first_operand);
    takes_program_ =
        command_->operands == Operands::program || (name_ == "job start" && line_.after_separator);
    enter_workspace();
    if (command_->operands == Operands::op && !takes_program_ && has_whole_operand()) read_op();
  }

  [[nodiscard]] Offer offer(bool starts_with_dash) const {
    if (lost_) return {};
    for (const auto& flag : flags_) {
      if (takes_cursor(flag)) return flag_values(flag);
    }
    if (line_.operands.empty() || line_.operands.back() != cursor_word) return {};
    if (takes_program_ && line_.operands.size() > 1) return {.kind = "files"};
    if (starts_with_dash && !line_.after_separator) return flag_names();
    if (!command_) return offer_commands(name_);
    if (takes_program_) return {.kind = "programs"};
    return op_ == nullptr ? command_operand(*command_) : op_operand();
  }

 private:
  [[nodiscard]] bool has_whole_operand() const {
    return !line_.operands.empty() && line_.operands.front() != cursor_word;
  }

  std::string take_operand() {
    std::string word = std::move(line_.operands.front());
    line_.operands.erase(line_.operands.begin());
    return word;
  }

  void read_command() {
    while (!command_ && !lost_) {
      read_flags(line_, flags_, FlagsEnd::at_first_operand);
      if (!has_whole_operand()) return;
      name_ += (name_.empty() ? "" : " ") + take_operand();
      const auto entry = find_command(name_);
      lost_ = !entry;
      if (entry && *entry != nullptr) command_ = (*entry)->make();
    }
  }

  void enter_workspace() {
    auto folder = line_.value("-C");
    if (!folder || *folder == cursor_word) return;
    const char* home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): there is one thread
    if (home != nullptr && (*folder + '/').starts_with("~/")) folder->replace(0, 1, home);
    lost_ = chdir(folder->c_str()) != 0;
  }

  void read_op() {
    op_ = invocation_->op(take_operand()).value_or(nullptr);
    lost_ = lost_ || op_ == nullptr;
    if (lost_) return;
    std::erase_if(flags_, [](const Flag& flag) { return flag.name == "-C"; });
    flags_ = op_flags(*op_) + flags_;
    read_flags(line_, flags_, FlagsEnd::at_separator);
  }

  [[nodiscard]] bool takes_cursor(const Flag& flag) const {
    const FlagValues& given = flag.argument.empty() ? line_.flags : line_.arguments;
    const auto values = given.find(flag.argument.empty() ? flag.name : flag.argument);
    return values != given.end() && values->second.back() == cursor_word;
  }

  [[nodiscard]] Offer flag_names() const {
    Offer offer;
    for (const auto& flag : flags_) {
      if (std::ranges::count(flags_.data(), &flag, flag.name, &Flag::name) == 0)
        offer.words.emplace_back(flag.name, flag.help);
    }
    return offer;
  }

  [[nodiscard]] Offer op_names() const {
    Offer offer;
    if (const auto catalog = invocation_->catalog()) {
      for (const auto& op : (*catalog)->ops) offer.words.emplace_back(op.name, op.description);
    }
    return offer;
  }

  [[nodiscard]] Offer flag_values(const Flag& flag) const {
    if (!flag.argument.empty())
      return offer_values(*std::ranges::find(op_->arguments, flag.argument, &Argument::name));
    if (flag.name == "--op") return op_names();
    if (flag.value == "DIR") return {.kind = "folders"};
    return flag.value == "PATH" || flag.value == "FILE" ? Offer{.kind = "files"} : Offer{};
  }

  [[nodiscard]] Offer command_operand(const Command& command) const {
    const auto& all = command.positionals;
    const std::size_t earlier = line_.operands.size() - 1;
    if (all.empty() || (earlier >= all.size() && !all.back().repeats)) return {};
    const Positional& positional = all[std::min(earlier, all.size() - 1)];
    if (positional.name == "OP") return op_names();
    if (positional.name == "COMMAND")
      return offer_commands(join({line_.operands.begin(), line_.operands.end() - 1}, " "));
    if (positional.name == "CASES" || positional.name == "FILE" || positional.name == "PATH")
      return {.kind = "files"};
    Offer offer;
    for (const auto& choice : positional.choices) offer.words.emplace_back(choice, "");
    return offer;
  }

  // Operands fill the required arguments that no flag has set.
  [[nodiscard]] Offer op_operand() const {
    std::size_t left = line_.operands.size();
    for (const auto& argument : op_->arguments) {
      if (!argument.required() || line_.arguments.contains(argument.name)) continue;
      if (--left == 0 || argument.list) return offer_values(argument);
    }
    return {};
  }

  Invocation* invocation_;
  CommandLine line_;
  Flags flags_ = common_flags() + Flags{version_flag()};
  std::string name_;
  std::optional<Command> command_;
  std::shared_ptr<const Op> op_;
  bool takes_program_ = false;
  bool lost_ = false;  ///< The line names a command, folder or op that is not there.
};

bool fits_one_field(std::string_view word) {
  return word.find_first_of("\t\r\n") == std::string_view::npos && printable(word) == word;
}

std::string short_description(std::string_view text) {
  constexpr std::size_t longest = 100;
  text = trim(text);
  return std::string(utf8_head(text.substr(0, text.find_first_of("\t\r\n")), longest));
}

}  // namespace

std::string completions(Invocation& invocation, std::string_view typed) {
  auto tokens = shell_tokens(typed);
  // The last token is the one being typed, and may be empty.
  if (tokens.empty() || tokens.back().end < typed.size()) tokens.emplace_back();
  const std::string word = tokens.back().text;
  if (!fits_one_field(word)) return {};
  if (tokens.back().kind == ShellToken::Kind::redirection) return fmt::format("files\t{}\n", word);
  Strings words;
  for (auto& token : tokens) {
    if (token.kind == ShellToken::Kind::word) words.push_back(std::move(token.text));
  }
  if (words.size() < 2 || tokens.back().kind != ShellToken::Kind::word) return {};

  const std::string flag = word.starts_with('-') ? word.substr(0, word.find('=') + 1) : "";
  words.back() = flag + std::string(cursor_word);
  words.erase(words.begin());
  const Offer offer = Completer(invocation, std::move(words)).offer(word.starts_with('-'));

  std::string text = fmt::format("{}\t{}\n", offer.kind, word);
  for (const auto& [value, description] : offer.words) {
    const std::string whole = flag + value;
    if (!value.empty() && whole.starts_with(word) && fits_one_field(whole))
      text += fmt::format("{}\t{}\n", whole, short_description(description));
  }
  return text;
}

}  // namespace opkit::cli
