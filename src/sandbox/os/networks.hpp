#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/files.hpp"

namespace opkit {

struct ListeningSocket {
  std::array<std::uint8_t, 16> address;  ///< IPv6, or IPv4 in its mapped form.
  ino_t inode;
};

/// The TCP sockets that listen in one network. Thread-safe.
class ListeningSockets {
 public:
  static ListeningSockets of_this_process();

  [[nodiscard]] std::vector<ListeningSocket> at(std::uint16_t port) const;

 private:
  friend class SandboxNetwork;
  explicit ListeningSockets(Fd kernel) : kernel_(std::move(kernel)) {}

  Fd kernel_;
};

/// The network of a confined command, seen from outside. Thread-safe.
class SandboxNetwork {
 public:
  /// Nothing on failure, with the cause in errno.
  static std::optional<SandboxNetwork> of(pid_t process);

  /// A new socket there, which does not block. Empty on failure, with the cause in errno.
  [[nodiscard]] Fd make_socket(int family, int type, int protocol = 0) const;
  [[nodiscard]] const ListeningSockets& listening() const { return listening_; }

 private:
  SandboxNetwork() = default;

  ListeningSockets listening_{Fd()};
  Fd network_;
  Fd owner_;
};

/// Another descriptor for what a confined thread has open. Empty on failure, with the cause in errno.
Fd copy_descriptor_of(pid_t thread, int descriptor);

/// While this is on, a listener answers no one, so its clients wait and try again. Gives an errno, or 0.
int ignore_clients(const Fd& listener, bool ignores);

/// Whether this is a TCP socket that neither listens, nor is connected or connecting.
bool is_idle_tcp_socket(const Fd& socket);

}  // namespace opkit
