#pragma once

#include <functional>
#include <string_view>

#include "surfaces/cli/command.hpp"

namespace opkit::cli {

/// The table's entry of that name, or null for a group of subcommands such as "job" (or "" for all).
/// An unknown name is `invalid`.
Result<const CommandEntry*> find_command(std::string_view name);

/// Reads the rest of the line for `invocation.command`, which is that of `entry`, and runs it.
Result<Report> invoke_command(Invocation& invocation, const CommandEntry& entry);

/// Delivers what `invoke` reports or throws, and gives the exit code.
int conclude(Invocation& invocation, const std::function<Result<Report>(Invocation&)>& invoke);

/// Runs the words after the program's name, and gives the exit code.
int run_command_line(Strings words);

}  // namespace opkit::cli
