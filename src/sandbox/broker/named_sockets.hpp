#pragma once

#include <map>
#include <string>

#include "sandbox/broker/performer.hpp"
#include "sandbox/proxy/socket_files.hpp"

namespace opkit::broker {

/// Tells a sandbox's socket files and abstract names from the host's, where no namespace does.
/// An address is the bytes of a `sockaddr_un`.
///
/// An abstract name is replaced by one that only this sandbox has.
class NamedSockets {
 public:
  /// An address that the broker can use, for as long as it holds this.
  struct Way {
    std::string address;
    Fd file;
  };

  /// `granted` are real paths.
  NamedSockets(const OwnLoopback& own, const Strings& granted) : own_(own), granted_(granted) {}

  /// Gives the address as the kernel would show it.
  OrErrno<std::string> bind(Performer& performer, pid_t thread, const Fd& socket, std::string_view address);
  /// EACCES for a server of the host's that is not granted.
  [[nodiscard]] OrErrno<Way> way_to(const Performer& performer, pid_t thread, std::string_view address) const;
  /// What this call knows a real address as. Empty for any other.
  [[nodiscard]] std::string shown(const std::string& real) const;

 private:
  const OwnLoopback& own_;
  const Strings& granted_;
  SocketFiles files_{own_};
  std::map<std::string, std::string> shown_;
};

}  // namespace opkit::broker
