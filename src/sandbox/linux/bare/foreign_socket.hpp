#pragma once

namespace opkit::bare {

struct SocketOrder {
  int owner;    ///< The user namespace that owns `network`.
  int network;  ///< A network namespace.
  int family;
  int type;
  int protocol;
  int result;  ///< The socket, or -errno.
};

/// The entry point of a process that shares opkit's descriptors, and makes one socket in another network.
/// A thread cannot do that, since it cannot enter a user namespace.
int make_foreign_socket(void* socket_order);

}  // namespace opkit::bare
