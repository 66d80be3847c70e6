#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>

#include "sandbox/broker/listener.hpp"

namespace opkit::broker {

/// Gives a call System V objects and POSIX queues of its own among the host's. The broker makes each under a
/// key or a name that only this call has, lets the command use no other, and removes them with this object.
class PrivateIpc {
 public:
  PrivateIpc() = default;
  PrivateIpc(const PrivateIpc&) = delete;
  PrivateIpc& operator=(const PrivateIpc&) = delete;
  ~PrivateIpc();

  /// For one of `ipc_calls`.
  Answer perform(const Notice& notice, const Listener& listener);

 private:
  /// Named by the system call that makes one.
  using Kind = long;

  Answer get(const Notice& notice);
  [[nodiscard]] Answer use(Kind kind, int id) const;
  Answer control(Kind kind, int id, int command);
  Answer use_queue(const Notice& notice, const Listener& listener);
  const std::string& salt();

  std::string salt_;
  std::set<std::pair<Kind, int>> objects_;
  std::set<std::string> queues_;
};

}  // namespace opkit::broker
