#pragma once

#include <map>
#include <string>

#include "sandbox/proxy/refused_hosts.hpp"
#include "sandbox/proxy/relays.hpp"
#include "sandbox/proxy/request.hpp"

namespace opkit {

/// The variables that send curl, git, npm and their kin through the proxy. With `forwards`, the addresses on
/// the list can be reached without it.
std::map<std::string, std::string> proxy_environment(const Strings& hosts, bool forwards);

/// An HTTP proxy that dials the hosts on one call's list.
struct Proxy {
  const HostFilter& filter;
  const Relays& relays;
  RefusedHosts& refused;

  /// One client, to its end.
  void serve(const Fd& client) const;

 private:
  [[nodiscard]] Result<Fd> dial(const Destination& destination) const;
  [[nodiscard]] Result<Fd> refuse(const std::string& entry) const;
};

}  // namespace opkit
