#pragma once

#include <set>

#include "sandbox/broker/kinship.hpp"
#include "sandbox/broker/listener.hpp"
#include "sandbox/linux/process_calls.hpp"

namespace opkit::broker {

/// Keeps signals, limits and priorities within the sandbox. A target in a register is checked and left to the
/// kernel. One in memory or behind a descriptor could be swapped, so the broker performs that call itself.
class ProcessGuard {
 public:
  explicit ProcessGuard(Kinship& kinship) : kinship_(kinship) {}

  Answer perform(const Notice& notice, const ProcessCall& call, const Listener& listener);

  /// The first few strangers that the command tried to signal or change.
  [[nodiscard]] const std::set<pid_t>& spared() const { return spared_; }

 private:
  /// These give 0 or an errno. `matters` is false where the command only looks.
  int check(Kin kin, pid_t id, bool matters);
  int check_process(pid_t id, bool matters = true);
  int check_process_or_group(pid_t id, bool matters = true);
  int check_by_kind(int kind, pid_t id);

  int signal_all(pid_t caller, int signal);
  int signal_by_handle(const Notice& notice, const Listener& listener);
  int set_owner_from_memory(const Notice& notice, const Listener& listener);

  Kinship& kinship_;
  std::set<pid_t> spared_;
};

}  // namespace opkit::broker
