#pragma once

#include <array>
#include <vector>

#include "surfaces/cli/command.hpp"

// The commands that a program on the library has beside its ops.
namespace opkit::cli {

/// No op may have these names. Any other command gives way to an op.
inline constexpr std::array<std::string_view, 3> reserved_commands{"mcp", "schema", "skill"};

std::vector<CommandEntry> program_commands(const Toolbox& toolbox);

/// The entry's command, less what speaks of opkit's others.
Command command_of_program(const CommandEntry& entry, const std::string& program);

/// Those of an op as a subcommand, beside its arguments.
Flags subcommand_flags(const Op& op);

}  // namespace opkit::cli
