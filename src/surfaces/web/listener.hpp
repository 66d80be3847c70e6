#pragma once

#include <cstdint>

#include "core/base/files.hpp"

namespace opkit::web {

struct Listener {
  Fd socket;
  std::uint16_t port = 0;

  /// The descriptor of a waiting connection, which the caller then owns; or -1, with the cause in errno.
  /// Asio's own acceptor cannot set close-on-exec at once, so a command could inherit the connection.
  [[nodiscard]] int accept() const;
};

/// Its sockets never block, and no program that opkit starts inherits them.
Result<Listener> listen_on_loopback(std::uint16_t port);

}  // namespace opkit::web
