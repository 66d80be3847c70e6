#pragma once

#include <map>
#include <optional>
#include <string>

#include "sandbox/broker/listener.hpp"

namespace opkit::broker {

/// Gives a command pseudo-terminals where it sees the host's /dev/pts. Landlock lets it open none there, so
/// the broker opens the masters, and then only the terminals that belong to those.
class Terminals {
 public:
  /// Nothing for a real path that is neither the master device nor one of the command's terminals.
  std::optional<Answer> open(const std::string& path, int flags);
  /// Serves TIOCGPTPEER.
  Answer open_peer(const Notice& notice);

 private:
  Answer open_master(const std::string& path, int flags);

  /// Each only names its node, so it keeps no terminal open. Once that has closed, the node leads nowhere,
  /// even if someone else's terminal gets the same path.
  std::map<std::string, Fd> nodes_;
};

}  // namespace opkit::broker
