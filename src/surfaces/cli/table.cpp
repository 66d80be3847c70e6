#include <algorithm>

#include "features/builtins/builtin.hpp"
#include "surfaces/cli/command.hpp"
#include "surfaces/cli/commands/commands.hpp"

namespace opkit::cli {
namespace {

std::vector<CommandEntry> all_commands() {
  std::vector<CommandEntry> table{
      {"run", "Call an op", run_command},
      {"exec", "Run any command, confined", exec_command},
      {"shell", "Run a shell command line, confined", shell_command},
      {"list", "List the ops of this workspace", list_command},
      {"describe", "Show an op's definition", describe_command},
      {"lint", "Check the manifest", lint_command},
      {"init", "Draft a manifest from the build files", init_command},
      {"install", "Give an agent host the ops, or a confined shell", install_command},
      {"uninstall", "Take them out of an agent host again", uninstall_command},
      {"doctor", "Try what this machine can enforce", doctor_command},
      {"trust", "Review and accept ops that reach beyond the workspace", trust_command},
      {"secret set", "Store a secret for this workspace", secret_set_command},
      {"secret list", "List the names of secrets", secret_list_command},
      {"secret remove", "Remove a stored secret", secret_remove_command},
      {"clean", "Show what opkit has stored, and free it", clean_command},
      {"job start", "Start an op or a command in the background", job_start_command},
      {"job supervise", "", job_supervise_command},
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
  };
  // The built-ins go around `job start`, the one that the command line defines for itself.
  auto next = std::ranges::find(table, "job start", &CommandEntry::name);
  for (const auto& row : builtin_table()) {
    if (next->name != row.name) next = table.insert(next, {row.name, row.summary, nullptr, &row});
    ++next;
  }
  return table;
}

}  // namespace

std::span<const CommandEntry> command_table() {
  static const auto table = all_commands();
  return table;
}

Command CommandEntry::make() const { return builtin != nullptr ? builtin_command(*builtin) : define(); }

}  // namespace opkit::cli
