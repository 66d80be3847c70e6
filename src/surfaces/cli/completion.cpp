#include "surfaces/cli/completion.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "core/base/columns.hpp"
#include "core/base/shell.hpp"
#include "core/op/expand.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/cli/program_commands.hpp"

namespace opkit::cli {
namespace {

// An answer holds a manifest's text, so no script may expand it (as `compgen -W` would). Each asks the opkit
// on PATH and not the typed one, which may be any program that a checkout has named so.

constexpr std::string_view bash_script = R"script(# bash completion for opkit
_opkit() {
  local typed=${COMP_LINE:0:COMP_POINT} kind current word kept
  COMPREPLY=()
  {
    IFS=$'\t' read -r kind current
    # bash replaces only what follows an open quote, or else the last = or :.
    kept=${current%"${current##*[=:]}"}
    [[ $current != *"$2" ]] || kept=${current%"$2"}
    while IFS=$'\t' read -r word _; do
      word=${word#"$kept"}
      if [[ ${typed%"$2"} != *[\"\'] ]]; then
        printf -v word %q "$word"
      elif [[ $word == *[\"\'\$\`\\!]* ]]; then
        continue
      fi
      COMPREPLY+=("$word")
    done
  } < <(command opkit complete -- "$typed" 2>/dev/null)
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs)
      compopt -o default
      [[ $current == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$current")
      ;;
  esac
}
complete -F _opkit opkit
)script";

constexpr std::string_view zsh_script = R"script(#compdef opkit
_opkit() {
  local line word
  local -a lines offers
  lines=("${(@f)$(command opkit complete -- "${(j: :)words[1,CURRENT]}" 2>/dev/null)}")
  [[ $lines[1] == words* ]] || compset -P 1 '-*='
  case ${lines[1]%%$'\t'*} in
    files) _files ;;
    folders) _files -/ ;;
    programs) _command_names -e ;;
    words)
      for line in "${(@)lines[2,-1]}"; do
        word=${${${line%%$'\t'*}//\\/\\\\}//:/\\:}
        line=${line#*$'\t'}
        offers+=("$word${line:+:$line}")
      done
      _describe opkit offers
      ;;
    *) return 1 ;;
  esac
}
if [[ $funcstack[1] == _opkit ]]; then _opkit "$@"; else compdef _opkit opkit; fi
)script";

constexpr std::string_view fish_script = R"script(# fish completion for opkit
function __opkit_complete
    command -q opkit; or return
    set -l lines (command opkit complete -- (commandline -cp | string collect) 2>/dev/null)
    set -l head (string split -m 1 \t -- $lines[1] '')
    switch "$head[1]"
        case words
            set -q lines[2]; and printf '%s\n' $lines[2..]
        case files
            complete -C "__opkit_no_such_command "(commandline -ct)
        case folders
            __fish_complete_directories (commandline -ct) ''
        case programs
            complete -C (commandline -ct | string collect --allow-empty)
    end
end
complete -c opkit -e
complete -c opkit -f -a '(__opkit_complete)'
)script";

// Stands for the word being typed, so that the real parser shows where that word would go.
constexpr std::string_view cursor_word{"\0", 1};

struct Offer {
  std::string_view kind = "words";
  std::vector<std::pair<std::string, std::string>> words;  ///< Each with its description.
};

// The next word of each command whose name starts with the words of `group`.
Offer offer_commands(std::span<const CommandEntry> commands, const std::string& group) {
  const std::string prefix = group.empty() ? "" : group + ' ';
  Offer offer;
  for (const auto& entry : commands) {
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
  if (argument.map) return {};
  if (argument.choices.empty() && argument.type == ArgumentType::path) return {.kind = "files"};
  if (argument.type == ArgumentType::boolean) return {.words = {{"true", ""}, {"false", ""}}};
  Offer offer;
  for (const auto& choice : argument.choices) offer.words.emplace_back(in_words(choice), "");
  return offer;
}

/// Reads a line in the stages in which it would be run, as far as it goes.
class Completer {
 public:
  Completer(Invocation& invocation, std::span<const CommandEntry> commands, Strings words)
      : invocation_(&invocation), commands_(commands), flags_(common_flags(invocation.speaker)) {
    const Speaker& speaker = invocation.speaker;
    if (!speaker.embeds || !speaker.version.empty()) flags_.push_back(version_flag());
    line_.operands = std::move(words);
    speaker.embeds ? read_programs_command() : read_command();
    if (!command_) return;
    flags_ = command_->flags + common_flags(speaker);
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
    if (!command_) return command_names();
    if (takes_program_) return {.kind = "programs"};
    return op_ == nullptr ? command_operand(*command_) : op_operand();
  }

 private:
  [[nodiscard]] bool has_whole_operand() const {
    return !line_.operands.empty() && line_.operands.front() != cursor_word;
  }

  void read_command() {
    while (!command_ && !lost_) {
      read_flags(line_, flags_, FlagsEnd::at_first_operand);
      if (!has_whole_operand()) return;
      name_ += (name_.empty() ? "" : " ") + line_.take_operand();
      const auto entry = find_command(name_);
      lost_ = !entry;
      if (entry && *entry != nullptr) command_ = (*entry)->make();
    }
  }

  void read_programs_command() {
    read_flags(line_, flags_, FlagsEnd::at_first_operand);
    if (!has_whole_operand()) return;
    if (const auto op = invocation_->op(line_.operands.front())) {
      command_ = Command{.flags = subcommand_flags(**op), .operands = Operands::op};
      return;
    }
    const auto entry = std::ranges::find(commands_, line_.take_operand(), &CommandEntry::name);
    lost_ = entry == commands_.end();
    if (!lost_) command_ = command_of_program(*entry, invocation_->speaker.name);
  }

  [[nodiscard]] Offer command_names() const {
    Offer offer = offer_commands(commands_, name_);
    if (invocation_->speaker.embeds) std::ranges::copy(op_names().words, std::back_inserter(offer.words));
    return offer;
  }

  void enter_workspace() {
    auto folder = line_.value("-C");
    if (!folder || *folder == cursor_word) return;
    const char* home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): there is one thread
    if (home != nullptr && (*folder + '/').starts_with("~/")) folder->replace(0, 1, home);
    lost_ = chdir(folder->c_str()) != 0;
  }

  void read_op() {
    op_ = invocation_->op(line_.take_operand()).value_or(nullptr);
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
    if (!flag.argument.empty()) return offer_values(*argument_named(*op_, flag.argument));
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
      return offer_commands(commands_, join({line_.operands.begin(), line_.operands.end() - 1}, " "));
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
      if (--left == 0 || (argument.list && !argument.map)) return offer_values(argument);
    }
    return {};
  }

  Invocation* invocation_;
  std::span<const CommandEntry> commands_;
  CommandLine line_;
  Flags flags_;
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

std::span<const ShellScript> completion_scripts() {
  static constexpr auto scripts =
      std::to_array<ShellScript>({{"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}});
  return scripts;
}

Result<std::string> script_for_program(std::string_view script, const std::string& program) {
  if (lower_case(program).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string::npos)
    return fail(Outcome::bad_config, "a shell cannot complete a program named " + in_quotes(program));
  std::string text(script);
  RE2::GlobalReplace(&text, "opkit complete", fmt::format("opkit {}", program_completer));
  RE2::GlobalReplace(&text, "opkit", program);
  return text;
}

std::string completions(Invocation& invocation, std::string_view typed,
                        std::span<const CommandEntry> commands) {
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
  const Offer offer = Completer(invocation, commands, std::move(words)).offer(word.starts_with('-'));

  std::string text = fmt::format("{}\t{}\n", offer.kind, word);
  for (const auto& [value, description] : offer.words) {
    const std::string whole = flag + value;
    if (!value.empty() && whole.starts_with(word) && fits_one_field(whole))
      text += fmt::format("{}\t{}\n", whole, short_description(description));
  }
  return text;
}

}  // namespace opkit::cli
