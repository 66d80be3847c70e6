#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/files.hpp"

namespace opkit {

struct ListeningSocket {
  std::array<std::uint8_t, 16> address;  ///< IPv6, or IPv4 in its mapped form.
  ino_t inode;
  std::uint16_t port = 0;
};

/// The TCP sockets that listen in one network. Thread-safe.
class ListeningSockets {
 public:
  static ListeningSockets of_this_process();

  [[nodiscard]] std::vector<ListeningSocket> at(std::uint16_t port) const;
  /// Also one that is connected. It takes longer.
  [[nodiscard]] std::optional<ListeningSocket> with_inode(ino_t inode, int family) const;

 private:
  friend class SandboxNetwork;
  explicit ListeningSockets(Fd kernel, bool is_own = false) : kernel_(std::move(kernel)), is_own_(is_own) {}

  /// Port 0 stands for all.
  [[nodiscard]] std::vector<ListeningSocket> find(int family, std::uint32_t states, std::uint16_t port) const;

  Fd kernel_;
  bool is_own_;
};

/// The TCP sockets that listen in the network of `process`, whoever has them.
std::vector<ListeningSocket> sockets_listening_near(pid_t process);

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

/// While this is on, a socket ignores each packet that was not sent with the highest hop limit. So a listener
/// answers no one, and its clients wait and try again. Gives an errno, or 0.
int demand_most_hops(const Fd& socket, bool demands);
void send_with_most_hops(const Fd& socket);

/// Whether this Landlock ABI keeps a command from the host's socket files and abstract names.
bool landlock_guards_sockets(int abi);

enum class TcpState : std::uint8_t { none, idle, connecting, listening, connected };

/// `none` for any other socket.
TcpState tcp_state(const Fd& socket);
/// The family of the TCP socket behind a descriptor's link in /proc; -1 for anything else.
int tcp_family_behind(const std::string& link);

}  // namespace opkit
