#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "core/base/files.hpp"
#include "sandbox/os/descriptors.hpp"
#include "sandbox/proxy/request.hpp"

namespace opkit {

/// The variables that send curl, git, npm and their kin through the proxy.
std::map<std::string, std::string> proxy_environment(const Strings& hosts);

/// The only way out of one command's network: an HTTP proxy that dials the hosts on its list.
/// It serves on threads of its own until it is destroyed.
class Proxy {
 public:
  Proxy(Fd listener, const Strings& hosts);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  /// What it would take on the list to allow each refused request.
  [[nodiscard]] Strings refused() const;

 private:
  struct Connection {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  void accept_connections();
  void serve(const Fd& client);
  Result<Fd> dial(const Destination& destination);
  Result<Fd> refuse(const std::string& entry);
  [[nodiscard]] bool await(const Fd& socket, short event, int timeout_ms = -1) const;
  [[nodiscard]] bool send_all(const Fd& socket, std::string_view bytes) const;
  void relay(const Fd& client, const Fd& server, std::string from_client) const;

  Fd listener_;
  HostFilter filter_;
  PollableFlag stopping_;
  std::stop_source stop_;
  mutable std::mutex mutex_;
  std::set<std::string> refused_;
  std::list<Connection> connections_;
  std::jthread acceptor_;
};

}  // namespace opkit
