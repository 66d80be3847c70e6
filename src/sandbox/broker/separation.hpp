#pragma once

#include <optional>

#include "sandbox/broker/private_ipc.hpp"
#include "sandbox/broker/process_guard.hpp"
#include "sandbox/broker/terminals.hpp"

namespace opkit::broker {

/// Keeps a command apart from the user's processes, terminals and IPC objects, where no namespace does.
struct Separation {
  Separation(pid_t supervisor, const Context* shared) : kinship(supervisor, shared) {}

  /// Nothing for a system call that is about none of those.
  std::optional<Answer> perform(const Notice& notice, const Listener& listener);

  Kinship kinship;
  ProcessGuard processes{kinship};
  Terminals terminals;
  PrivateIpc ipc;
};

}  // namespace opkit::broker
