#pragma once

#include <optional>
#include <string>

#include "call/approval.hpp"
#include "call/settings.hpp"
#include "core/store/context.hpp"
#include "surfaces/cli/command.hpp"

// The command line as an agent has it inside `opkit shell`.
namespace opkit::cli {

/// Who has typed a line there, and where.
struct Guest {
  const Context& context;
  std::string call_id;        ///< Of the shell's call.
  std::string folder;         ///< Its current one. That need not be in the workspace, nor exist outside.
  bool is_elsewhere = false;  ///< It is not in the workspace, so the context starts at the root.
};

/// Inside, passes the line on and gives the exit code. Outside, nothing. `words` begin with the program.
std::optional<int> run_as_client(const Strings& words);

/// The opkit outside, for one command of a client.
int attend_client();

/// Refuses a command that is the user's, and any such flag that has been read so far.
Result<void> admit_guest(const Invocation& invocation);

/// Makes the guest's folder, or the one of its `-C`, the toolbox's. The workspace stays.
Result<void> enter_guests_folder(Invocation& invocation);

/// Refuses what counts from the current folder, where that is not in the workspace.
Result<void> require_folder_in_workspace(const CommandLine& line);

/// Asks on the open page, and never where the guest could answer.
Verdict approve_for_guest(const Guest& guest, const CallPlan& plan);

}  // namespace opkit::cli
