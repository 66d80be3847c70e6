#pragma once

#include <optional>

#include "sandbox/broker/listener.hpp"
#include "sandbox/broker/request.hpp"
#include "sandbox/broker/resolver.hpp"
#include "sandbox/proxy/socket_files.hpp"

namespace opkit::broker {

/// Lets the calls of a shared sandbox reach each other's socket files at the full level, where a new Landlock
/// allows a command only its own.
class SharedSockets {
 public:
  SharedSockets(OwnLoopback own, bool landlock_guards_them, const Listener& listener)
      : files_(std::move(own)), landlock_guards_them_(landlock_guards_them), listener_(listener) {}

  /// Before a `listen`.
  void note_server(const Notice& notice, const Request& request);
  /// For a `sockaddr_un`. Nothing where the kernel can judge it.
  std::optional<Answer> connect(const Notice& notice, const Request& request, const Resolver& resolver);

 private:
  SocketFiles files_;
  bool landlock_guards_them_;
  const Listener& listener_;
};

}  // namespace opkit::broker
