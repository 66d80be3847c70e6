#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace opkit::broker {

/// What `getsockname` and `getpeername` show for the sockets that the broker has bound or connected.
class SocketNames {
 public:
  /// Each is the bytes of a `sockaddr`, or empty where the kernel's own answer is right.
  struct Names {
    std::string local;
    std::string peer;
  };

  /// Nothing tells when a socket is closed, so the oldest are forgotten.
  Names& operator[](ino_t socket) {
    constexpr std::size_t most = 16384;
    if (names_.size() == most && !names_.contains(socket)) names_.erase(names_.begin());
    return names_[socket];
  }

  [[nodiscard]] const Names* find(ino_t socket) const {
    const auto found = names_.find(socket);
    return found != names_.end() ? &found->second : nullptr;
  }

 private:
  std::map<ino_t, Names> names_;
};

}  // namespace opkit::broker
