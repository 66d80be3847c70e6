#pragma once

#include <cstdint>

#include "core/base/files.hpp"

namespace opkit::web {

struct Listener {
  Fd socket;
  std::uint16_t port = 0;

  /// A waiting connection. Empty where there is none to be had, with the cause in errno.
  [[nodiscard]] Fd accept() const;
};

/// Its sockets never block, and no program that opkit starts inherits them.
Result<Listener> listen_on_loopback(std::uint16_t port);

}  // namespace opkit::web
