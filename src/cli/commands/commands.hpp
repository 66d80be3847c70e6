#pragma once

#include "cli/command.hpp"

// Each of these has a row in cli/table.cpp.
namespace opkit::cli {

Command describe_command();
Command exec_command();
Command help_command();
Command init_command();
Command lint_command();
Command list_command();
Command log_command();
Command mcp_command();
Command output_command();
Command run_command();

}  // namespace opkit::cli
