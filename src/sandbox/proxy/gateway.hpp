#pragma once

#include <optional>

#include "sandbox/proxy/proxy.hpp"
#include "sandbox/proxy/published_ports.hpp"

namespace opkit {

/// One call's ways into and out of its sandbox's network. It starts nothing until it is used, and is used by
/// one thread at a time.
class Gateway {
 public:
  explicit Gateway(const Strings& hosts) : filter(hosts), has_proxy(!hosts.empty()) {}

  Relays& relays() { return relays_ ? *relays_ : relays_.emplace(); }
  Proxy proxy() { return {filter, relays(), refused}; }
  /// Once the command has ended.
  void close() { relays_.reset(); }

  const HostFilter filter;
  const bool has_proxy;
  PublishedPorts published;
  RefusedHosts refused;
  /// Names that a program tried to look up itself, although there is a proxy. No entry would allow that.
  RefusedHosts looked_up;
  std::set<std::string> notes;  ///< What else went otherwise than it would outside.

 private:
  std::optional<Relays> relays_;
};

}  // namespace opkit
