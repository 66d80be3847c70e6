#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/text.hpp"
#include "features/shell/shell.hpp"
#include "sandbox/policy/door.hpp"

// opkit inside the shell is only a client. For each command, a second opkit starts outside:
//
//   client ── opens the door ──► the call's broker ── starts ──► attendant ── forks ──► worker
//          ── its streams and words, later its signals ────────►           ◄── ends ───
//          ◄─ how the worker ended ─────────────────────────────
namespace opkit::shell {

/// The attendant's only argument.
inline constexpr std::string_view attendant_word = "--attend-shell";
/// Inside, the path of the program that is a client there. It lets a client say that it has found no door.
inline constexpr const char* client_variable = "OPKIT_CLIENT";

/// All that a client can say. None of it is trusted.
struct InnerCommand {
  std::string name;    ///< Of the link that the client was started by, such as `opkit`.
  std::string folder;  ///< Its current one, as it sees it. Empty where it has none.
  Strings arguments;
};

/// Makes `opkit` work inside the call, for as long as the result is kept. Each of `names` becomes one more
/// link to the client. Null where that fails, which the call's result then says.
std::unique_ptr<Door> add_door(ShellCall& call, Strings names = {});

/// Nothing where this process is in no shell of its own program's.
std::optional<Result<Fd>> find_door();

/// Has the command run outside, on this process's streams and the descriptors that it names. Gives the exit
/// code, or ends this process by the signal that ended the worker.
Result<int> send_command(const Fd& door, const InnerCommand& command);

/// A command as the worker has it.
struct Visit {
  std::string workspace;
  std::string call_id;  ///< Of the shell's call.
  InnerCommand command;
};

/// Turns this process into the attendant. It returns only in the worker, which then has the client's streams.
Result<Visit> attend();

}  // namespace opkit::shell
