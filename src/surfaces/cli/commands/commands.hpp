#pragma once

#include "surfaces/cli/command.hpp"

// Each of these has a row in cli/table.cpp.
namespace opkit::cli {

Command agent_command();
Command check_command();
Command audit_command();
Command clean_command();
Command complete_command();
Command completion_command();
Command describe_command();
Command eval_command();
Command evidence_command();
Command doctor_command();
Command exec_command();
Command help_command();
Command init_command();
Command install_command();
Command job_cancel_command();
Command job_list_command();
Command job_logs_command();
Command job_result_command();
Command job_start_command();
Command job_status_command();
Command job_supervise_command();
Command job_wait_command();
Command lint_command();
Command list_command();
Command log_command();
Command manual_command();
Command mcp_command();
Command serve_command();
Command output_command();
Command run_command();
Command schema_command();
Command secret_list_command();
Command secret_remove_command();
Command secret_set_command();
Command skill_command();
Command trace_command();
Command test_command();
Command trust_command();
Command uninstall_command();

}  // namespace opkit::cli
