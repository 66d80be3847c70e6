#pragma once

#include <map>
#include <memory>
#include <set>

#include "core/base/units.hpp"
#include "sandbox/broker/request.hpp"
#include "sandbox/broker/splice.hpp"
#include "sandbox/proxy/gateway.hpp"

namespace opkit::broker {

inline constexpr std::uint16_t name_server_port = 53;

/// Serves a command's `connect` and `listen`: leads what its grants allow through the gateway, and names what
/// they do not. The rest goes back to the kernel, where the network namespace holds, or at the basic level to
/// `Sockets`. It never waits.
class Connector {
 public:
  Connector(Gateway& gateway, const Listener& listener) : gateway_(gateway), listener_(listener) {}

  Answer perform(const Notice& notice, const Request& request);

  // For `Sockets`, which has the caller's socket already.
  void use(std::shared_ptr<const CommandsNetwork> network);
  Answer listen(const Fd& socket, int backlog);
  Answer connect(const Notice& notice, const Fd& socket, const IpEndpoint& target);
  void note_question(std::string_view question);

 private:
  class Inside;

  struct Forward {
    Notice notice;
    Dial server;
    Clock::time_point start = Clock::now();
  };

  Answer listen(const Notice& notice, const Request& request);
  Answer connect(const Notice& notice, const Request& request, const IpEndpoint& target);
  [[nodiscard]] bool is_proxy(const IpEndpoint& target) const;
  [[nodiscard]] bool is_granted(const IpEndpoint& target) const;
  [[nodiscard]] bool is_settled(const IpEndpoint& target) const;
  Answer connect_to_proxy(const Fd& socket, const IpEndpoint& target);
  Answer forward(const Notice& notice, const Fd& socket, const IpEndpoint& target);
  Answer overhear(Fd socket, const IpEndpoint& name_server);
  void publish(std::uint16_t port);

  /// The caller's own socket. From then on `inside_` is set.
  OrErrno<Fd> socket_of(const Notice& notice, const Request& request);
  Answer fail_to_reach(const IpEndpoint& target, int error);
  bool has_room();
  void note_refusal(const IpEndpoint& target);
  void note_served(const IpEndpoint& target);

  Gateway& gateway_;
  const Listener& listener_;
  std::shared_ptr<Inside> inside_;  // The gateway's threads may outlast the broker.
  std::optional<ListeningSockets> outside_;
  std::map<std::uint64_t, Forward> forwards_;  ///< By the notice's id, while the server has not answered.
  std::set<IpEndpoint> judged_;                ///< Loopback endpoints that need not be looked at again.
  std::set<std::uint16_t> own_ports_;          ///< Those on which this call has listened.
};

}  // namespace opkit::broker
