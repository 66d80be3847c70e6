#pragma once

#include "surfaces/cli/command.hpp"

// Each of these has a row in cli/table.cpp.
namespace opkit::cli {

Command agent_command();
Command audit_command();
Command clean_command();
Command complete_command();
Command completion_command();
Command describe_command();
Command eval_command();
Command doctor_command();
Command exec_command();
Command help_command();
Command init_command();
Command install_command();
Command job_start_command();
Command job_supervise_command();
Command lint_command();
Command list_command();
Command manual_command();
Command mcp_command();
Command serve_command();
Command run_command();
Command schema_command();
Command secret_list_command();
Command secret_remove_command();
Command secret_set_command();
Command shell_command();
Command skill_command();
Command trace_command();
Command test_command();
Command trust_command();
Command uninstall_command();

/// The command of a row in the table of built-ins.
Command builtin_command(const BuiltinRow& row);

}  // namespace opkit::cli
