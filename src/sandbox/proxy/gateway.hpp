#pragma once

#include <optional>

#include "sandbox/proxy/own_loopback.hpp"
#include "sandbox/proxy/proxy.hpp"
#include "sandbox/proxy/published_ports.hpp"

namespace opkit {

/// What the broker must know where a command has no namespaces, and so shares the host's sockets.
struct SharedHost {
  pid_t supervisor = 0;
  std::string loopback;     ///< The name of the shared sandbox's `OwnLoopback`. Empty in a fresh one.
  Strings granted_sockets;  ///< Real paths.
  bool has_network = false;
  bool landlock_guards_sockets = false;
};

/// And where it shares its namespaces with other calls.
struct SharedSandbox {
  std::string loopback;
  bool landlock_guards_sockets = false;
};

/// One call's ways into and out of its sandbox's network. It starts nothing until it is used, and is used by
/// one thread at a time.
class Gateway {
 public:
  explicit Gateway(const Strings& hosts) : filter(hosts), has_proxy(!hosts.empty()) {}

  Relays& relays() { return relays_ ? *relays_ : relays_.emplace(); }
  Proxy proxy() { return {filter, relays(), refused}; }
  OwnLoopback own_loopback() {
    if (shared_host && !shared_host->loopback.empty()) return OwnLoopback(shared_host->loopback);
    if (!claim_) claim_ = OwnLoopback::claim();
    return OwnLoopback(claim_->name);
  }
  /// Once the command has ended.
  void close() { relays_.reset(); }

  const HostFilter filter;
  const bool has_proxy;
  std::optional<SharedHost> shared_host;
  std::optional<SharedSandbox> shared_sandbox;
  PublishedPorts published;
  RefusedHosts refused;
  /// Names that a program tried to look up itself, although there is a proxy. No entry would allow that.
  RefusedHosts looked_up;
  std::set<std::string> notes;  ///< What else went otherwise than it would outside.

 private:
  std::optional<OwnLoopback::Claim> claim_;
  std::optional<Relays> relays_;
};

}  // namespace opkit
