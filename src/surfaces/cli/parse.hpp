#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "opkit/outcome.hpp"

namespace opkit::cli {

struct Guest;

struct Flag {
  std::string name;   ///< With its dashes.
  std::string value;  ///< What help calls its value; empty for a switch.
  std::string help;
  bool repeats = false;
  std::string alias;
  std::string argument;  ///< The op's argument that it sets, if it is not the command's own flag.
};

using Flags = std::vector<Flag>;
using FlagValues = std::map<std::string, Strings, std::less<>>;

/// What has been read of a command line. It is read in stages: up to the command, the op, and the end.
struct CommandLine {
  FlagValues flags;      ///< By the flag's name.
  FlagValues arguments;  ///< By the name of the op's argument.
  Strings operands;
  bool after_separator = false;  ///< `--` has been passed, so nothing further is a flag.
  std::optional<Error> error;    ///< The first. Reading goes on, so that a later `--json` still counts.
  Guest* guest = nullptr;        ///< Set where it was typed inside `opkit shell`.

  [[nodiscard]] bool has(std::string_view flag) const { return flags.contains(flag); }
  [[nodiscard]] std::optional<std::string> value(std::string_view flag) const;
  [[nodiscard]] Strings values(std::string_view flag) const;

  /// Removes the first operand, which must exist.
  std::string take_operand();
  /// Notes a usage error, unless there is one already.
  void reject(std::string message, std::string hint = {});
};

enum class FlagsEnd : std::uint8_t { at_separator, at_first_operand };

/// Takes the flags out of `line.operands`. Of two flags with one spelling, the earlier counts.
void read_flags(CommandLine& line, const Flags& flags, FlagsEnd end);

/// Refuses two flags that contradict each other.
Result<void> refuse_both(const CommandLine& line, std::string_view one, std::string_view other);

/// Sets `target` to a flag's value as `parse` reads it, if the flag was given. An error names the flag.
template <class Target, class Parse>
Result<void> read_value(const CommandLine& line, std::string_view flag, Parse parse, Target& target) {
  const auto text = line.value(flag);
  if (!text) return {};
  const auto parsed = parse(*text);
  if (!parsed) {
    return fail(Outcome::invalid, fmt::format("{}: {}", flag, parsed.error().message), parsed.error().hint);
  }
  target = *parsed;
  return {};
}

/// A whole number from 1 to `most`.
Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t most);

Flags operator+(Flags first, const Flags& second);

}  // namespace opkit::cli
