#include <array>

#include "surfaces/cli/command.hpp"
#include "surfaces/cli/commands/commands.hpp"

namespace opkit::cli {

std::span<const CommandEntry> command_table() {
  static constexpr auto table = std::to_array<CommandEntry>({
      {"run", "Call an op", run_command},
      {"exec", "Run any command, confined", exec_command},
      {"list", "List the ops of this workspace", list_command},
      {"describe", "Show an op's definition", describe_command},
      {"lint", "Check the manifest", lint_command},
      {"init", "Draft a manifest from the build files", init_command},
      {"install", "Register the ops with an agent host", install_command},
      {"uninstall", "Take them out of an agent host again", uninstall_command},
      {"doctor", "Try what this machine can enforce", doctor_command},
      {"trust", "Review and accept ops that reach beyond the workspace", trust_command},
      {"secret set", "Store a secret for this workspace", secret_set_command},
      {"secret list", "List the names of secrets", secret_list_command},
      {"secret remove", "Remove a stored secret", secret_remove_command},
      {"log", "Show past calls", log_command},
      {"output", "Page or search the whole output of a shortened result", output_command},
      {"clean", "Show what opkit has stored, and free it", clean_command},
      {"job start", "Start an op or a command in the background", job_start_command},
      {"job status", "Say how a job stands", job_status_command},
      {"job wait", "Wait for jobs to end", job_wait_command},
      {"job result", "Give a job's output, or a file that it left", job_result_command},
      {"job logs", "Show a job's output so far", job_logs_command},
      {"job cancel", "Stop a job", job_cancel_command},
      {"job list", "List the jobs of this workspace", job_list_command},
      {"job supervise", "", job_supervise_command},
      {"check", "Run the gates and store the evidence", check_command},
      {"evidence", "Say what is proven about the tree as it is now", evidence_command},
      {"test", "Run the ops' examples and the manifest's tests", test_command},
      {"audit", "Judge how any command-line program behaves", audit_command},
      {"eval", "Compare the CLI, a skill and native tools on your own cases", eval_command},
      {"mcp", "Serve the ops over MCP on standard input and output", mcp_command},
      {"serve", "Serve MCP over HTTP and a web page, on this machine only", serve_command},
      {"schema", "Print the ops as function definitions for a model", schema_command},
      {"skill", "Write an agent skill for the ops", skill_command},
      {"trace", "Find what to fix in transcripts of agents", trace_command},
      {"agent", "Let a model call the ops until a task is done", agent_command},
      {"completion", "Print the completion script for a shell", completion_command},
      {"complete", "", complete_command},
      {"manual", "Print the man page", manual_command},
      {"help", "Show the help of a command", help_command},
  });
  return table;
}

}  // namespace opkit::cli
