#pragma once

#include <list>
#include <string>

#include "core/base/files.hpp"
#include "sandbox/proxy/own_loopback.hpp"

namespace opkit {

/// Tells a sandbox's socket files from the host's. The call whose command binds one holds an abstract name
/// for its inode, by which the sandbox's other calls know it too. Each `file` is a path descriptor.
class SocketFiles {
 public:
  enum class Server : std::uint8_t { gone, this_call, other_call, host };

  explicit SocketFiles(OwnLoopback own) : own_(std::move(own)) {}

  /// Gives 0 or an errno.
  int claim(Fd file);
  [[nodiscard]] Server server_of(const Fd& file) const;
  /// The bytes of a `sockaddr_un` that leads to it, however long its path is.
  static std::string address_of(const Fd& file);

 private:
  struct Claimed {
    Fd file;  // Keeps the inode from passing to another file.
    Fd mark;
    std::string name;
  };

  [[nodiscard]] std::string mark_of(const Fd& file) const;

  OwnLoopback own_;
  std::list<Claimed> claimed_;
};

}  // namespace opkit
