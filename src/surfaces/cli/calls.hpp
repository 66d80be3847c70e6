#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "call/settings.hpp"
#include "core/op/words.hpp"
#include "core/store/context.hpp"
#include "opkit/op.hpp"
#include "opkit/toolbox.hpp"
#include "surfaces/cli/command.hpp"
#include "surfaces/cli/parse.hpp"

// What the commands that make calls have in common: their flags, and how those become a request.
namespace opkit::cli {

/// `--args`, which `op_arguments` reads.
Flag args_flag();

/// A flag for each of the op's arguments.
Flags op_flags(const Op& op);

/// The JSON arguments of a line that was read with `op_flags`: from `--args`, flags and operands.
/// Values stay the text that was typed, for the pipeline to decode and validate.
Result<Json> op_arguments(const Op& op, const CommandLine& line);

/// The grants and limits of an ad hoc command.
Flags ad_hoc_flags(std::string_view default_timeout = "10m");

/// The command in the line's operands, with what `ad_hoc_flags` ask for.
Result<AdHocCommand> read_ad_hoc_command(const CommandLine& line, const Context& context);

/// As records name it.
std::string surface_of(const CommandLine& line);

/// `--brief`, `--dry-run` and `--preview`.
Flags call_flags();
Flag yes_flag();
/// By that flag, or at a terminal. Unset where neither can.
std::function<bool(const CallPlan&)> approval_for(const CommandLine& line);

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
