#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/base/files.hpp"

namespace opkit {

/// The ports of the host's loopback on which one call's servers are offered. Until a server listens, its port
/// refuses connections, as it would outside.
class PublishedPorts {
 public:
  /// The port is taken only once its server listens.
  void add(std::uint16_t port) { sockets_.try_emplace(port); }
  /// Takes the port now.
  Result<void> reserve(std::uint16_t port);

  [[nodiscard]] bool empty() const { return sockets_.empty(); }
  [[nodiscard]] bool contains(std::uint16_t port) const { return sockets_.contains(port); }
  /// Starts listening, at 127.0.0.1 and at ::1. Gives nothing for a port that it has given before.
  Result<std::vector<Fd>> open(std::uint16_t port);

 private:
  struct Sockets {
    std::vector<Fd> bound;
    bool is_open = false;
  };

  std::map<std::uint16_t, Sockets> sockets_;
};

}  // namespace opkit
