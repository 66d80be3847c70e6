#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "call/settings.hpp"
#include "surfaces/cli/command.hpp"

// What the commands that make calls have in common.
namespace opkit::cli {

inline constexpr std::string_view surface = "cli";

/// `--brief`, `--dry-run` and `--preview`.
Flags call_flags();
Flag yes_flag();

/// Refuses those of the flags that exclude each other.
Result<CallMode> call_mode(const CommandLine& line);

/// The options that those flags ask for. In plain mode they stream the program's output. From here on,
/// a signal cancels the call.
Result<CallSettings> call_options(const CommandLine& line);

struct OpCall {
  std::string op;
  Json arguments;
  std::optional<std::string> help;  ///< Set where `--help` was asked for, and nothing is to be called.
};

/// Reads the rest of the line of a command with `Operands::op`. After the op's name, an argument of the
/// op goes before a flag of the command with the same name.
Result<OpCall> read_op_call(Invocation& invocation);

}  // namespace opkit::cli
