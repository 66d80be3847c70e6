#pragma once

#include "core/store/context.hpp"
#include "opkit/call.hpp"

// The keeper is the process that holds a workspace's shared loopback and processes, and watches its files.
// It has no variable of the caller's and runs no command.
namespace opkit::keeper {

/// Only the opkit executable can be run as a keeper, and it says so with this. Other programs that use the
/// library join one that runs, and start none.
void allow_starting();
bool can_start();

/// Once this has returned, its socket takes connections. It does nothing if they are taken already.
Result<void> start(const Context& context, SandboxLevel most);

/// What the executable does for `program_word`.
[[noreturn]] void run();

}  // namespace opkit::keeper
