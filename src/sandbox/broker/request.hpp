#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

#include "sandbox/broker/listener.hpp"
#include "sandbox/linux/trapped_calls.hpp"

namespace opkit::broker {

/// How a system call names a file.
struct PathArgument {
  int folder = AT_FDCWD;  ///< The caller's descriptor.
  std::string text;
  bool is_descriptor = false;  ///< It means the open file `folder` itself.
};

/// A trapped call with its arguments copied, so that the caller can no longer change them.
struct Request {
  Operation operation;
  pid_t thread = 0;
  PathArgument path;
  PathArgument second;
  int flags = 0;
  std::uint64_t resolve = 0;  ///< `openat2`'s restrictions.
  mode_t mode = 0;
  uid_t user = 0;
  gid_t group = 0;
  std::int64_t length = 0;                       ///< Also a device's number, and the flags of `setxattr`.
  std::string name;                              ///< An attribute's.
  std::string value;                             ///< An attribute's, a link's text or a socket's address.
  std::optional<std::array<timespec, 2>> times;  ///< Unset for now.
};

bool is_network_call(const Notice& notice);

/// Fails as the kernel would for a bad address or a long path, and with EPERM where the caller's memory is
/// closed to the broker.
OrErrno<Request> read_request(const Notice& notice);
/// The same for a call of another table.
OrErrno<Request> read_request(const Notice& notice, const TrappedCall& call);

}  // namespace opkit::broker
