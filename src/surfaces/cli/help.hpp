#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/base/columns.hpp"
#include "surfaces/cli/command.hpp"

namespace opkit::cli {

Flag version_flag();

/// The commands of one group, such as "job", or all of them for "".
std::string overview_help(std::span<const CommandEntry> table, std::string_view group);

std::string command_help(const CommandEntry& entry, const Command& command, const Speaker& speaker = {});

/// The overview of a program whose subcommands are its ops and `commands`.
std::string program_help(const Catalog& catalog, std::span<const CommandEntry> commands, const Flags& flags);

/// `caller` is what is typed before the op's name, such as "opkit run"; `flags` are the caller's own.
std::string op_help(std::string_view caller, const Op& op, const Flags& flags);

/// The sections of `op_help` that come from the definition alone: arguments, examples and outcomes.
std::string op_sections(std::string_view caller, const Op& op);

Report help_report(const std::string& text);

/// The man page, in roff, from the command table.
std::string manual_page();

}  // namespace opkit::cli
