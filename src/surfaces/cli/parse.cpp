#include "surfaces/cli/parse.hpp"

#include <algorithm>
#include <utility>

namespace opkit::cli {
namespace {

// No flag starts with a digit, so a negative number is an operand.
bool looks_like_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && !contains("0123456789.", word.substr(1, 1));
}

const Flag* find_flag(const Flags& flags, std::string_view name) {
  const auto found =
      std::ranges::find_if(flags, [&](const Flag& flag) { return flag.name == name || flag.alias == name; });
  return found == flags.end() ? nullptr : &*found;
}

std::string unknown_flag_hint(const Flags& flags, std::string_view typed) {
  Strings names;
  for (const auto& flag : flags) {
    if (flag.name.starts_with("--")) names.push_back(flag.name.substr(2));
  }
  typed.remove_prefix(std::min(typed.find_first_not_of('-'), typed.size()));
  if (const auto nearest = nearest_name(typed, names)) return fmt::format("did you mean --{}?", *nearest);
  return "--help lists the flags; a value that starts with '-' goes after '--'";
}

void store_flag(CommandLine& line, const Flag& flag, std::string value) {
  Strings& values = flag.argument.empty() ? line.flags[flag.name] : line.arguments[flag.argument];
  if (!values.empty() && !flag.repeats) line.reject(flag.name + " is given twice", "give it once");
  values.push_back(std::move(value));
}

// Gives the number of further words that the flag took.
std::size_t read_flag(CommandLine& line, const Flags& flags, std::string_view word, const std::string* next) {
  const auto equals = word.find('=');
  const std::string_view name = word.substr(0, equals);
  const Flag* flag = find_flag(flags, name);
  if (flag == nullptr) {
    if (!line.error) line.reject("unknown flag " + in_quotes(name), unknown_flag_hint(flags, name));
  } else if (equals != std::string_view::npos) {
    if (flag->value.empty() && flag->argument.empty()) {
      line.reject(flag->name + " takes no value", fmt::format("write {} alone, or leave it out", flag->name));
    }
    store_flag(line, *flag, std::string(word.substr(equals + 1)));
  } else if (flag->value.empty()) {
    store_flag(line, *flag, "true");
  } else if (next == nullptr) {
    line.reject(flag->name + " needs a value", fmt::format("write {} {}", flag->name, flag->value));
  } else {
    store_flag(line, *flag, *next);
    return 1;
  }
  return 0;
}

}  // namespace

std::optional<std::string> CommandLine::value(std::string_view flag) const {
  const auto found = flags.find(flag);
  if (found == flags.end()) return std::nullopt;
  return found->second.front();
}

Strings CommandLine::values(std::string_view flag) const {
  const auto found = flags.find(flag);
  return found == flags.end() ? Strings{} : found->second;
}

std::string CommandLine::take_operand() {
  std::string first = std::move(operands.front());
  operands.erase(operands.begin());
  return first;
}

void CommandLine::reject(std::string message, std::string hint) {
  if (!error) error = Error{Outcome::invalid, std::move(message), std::move(hint)};
}

void read_flags(CommandLine& line, const Flags& flags, FlagsEnd end) {
  Strings words = std::exchange(line.operands, {});
  for (std::size_t at = 0; at < words.size(); ++at) {
    // After an error, what looks like the first operand may be the value of an unknown flag.
    const bool ended = end == FlagsEnd::at_first_operand && !line.operands.empty() && !line.error;
    if (line.after_separator || ended || !looks_like_flag(words[at])) {
      line.operands.push_back(std::move(words[at]));
    } else if (words[at] == "--") {
      line.after_separator = true;
    } else {
      at += read_flag(line, flags, words[at], at + 1 < words.size() ? &words[at + 1] : nullptr);
    }
  }
}

Result<void> refuse_both(const CommandLine& line, std::string_view one, std::string_view other) {
  if (!line.has(one) || !line.has(other)) return {};
  return fail(Outcome::invalid, fmt::format("{} and {} exclude each other", one, other), "give one of them");
}

Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t most) {
  const auto count = parse_number<std::uint64_t>(text);
  if (count && *count >= 1 && *count <= most) return *count;
  return fail(Outcome::invalid, fmt::format("{} is not a whole number from 1 to {}", in_quotes(text), most));
}

Flags operator+(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace opkit::cli
