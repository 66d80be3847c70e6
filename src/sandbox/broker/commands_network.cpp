#include "sandbox/broker/commands_network.hpp"

#include <algorithm>

namespace opkit::broker {
namespace {

bool is_ipv6_only(const Fd& socket) { return socket_option(socket, IPV6_V6ONLY, IPPROTO_IPV6) == 1; }

// Every real address is one of IPv4. Gives an errno, or 0.
template <class Step>
int with_ipv4(const Fd& socket, Step step) {
  const bool was_ipv6_only = is_ipv6_only(socket);
  if (was_ipv6_only) set_socket_option(socket, IPV6_V6ONLY, 0, IPPROTO_IPV6);
  const int error = step(was_ipv6_only);
  if (was_ipv6_only && error != 0) set_socket_option(socket, IPV6_V6ONLY, 1, IPPROTO_IPV6);
  return error;
}

}  // namespace

Fd LoopbackPart::make_socket(int family, int type) const {
  return Fd(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

std::vector<ListeningSocket> LoopbackPart::listening_at(std::uint16_t port) const {
  auto sockets = listening_.at(port);
  std::erase_if(sockets, [&](const ListeningSocket& socket) { return !own.holds(socket.address); });
  return sockets;
}

// The kernel takes the sandbox's wildcard addresses for plain ones.
bool LoopbackPart::clashes(const Fd& socket, const IpEndpoint& real) const {
  if (real.port == 0 || socket_option(socket, SO_TYPE) != SOCK_STREAM ||
      socket_option(socket, SO_REUSEPORT) == 1)
    return false;
  return std::ranges::any_of(listening_at(real.port), [&](const ListeningSocket& other) {
    return own.covers(other.address, real.address) || own.covers(real.address, other.address);
  });
}

int LoopbackPart::bind(const Fd& socket, const IpEndpoint& shown) const {
  return with_ipv4(socket, [&](bool was_ipv6_only) {
    const auto address = own.real(shown.address, was_ipv6_only);
    if (!address) return EADDRNOTAVAIL;
    const IpEndpoint real{*address, shown.port};
    send_with_most_hops(socket);
    return clashes(socket, real) ? EADDRINUSE : bind_to(socket, real);
  });
}

int LoopbackPart::connect(const Fd& socket, const IpEndpoint& real) const {
  if (const int error = demand_most_hops(socket, true); error != 0) return error;
  return with_ipv4(socket, [&](bool /*was_ipv6_only*/) { return connect_to(socket, real); });
}

// An address that `bind` gave stays, whatever the command does with the socket meanwhile.
int LoopbackPart::prepare_to_listen(const Fd& socket) const {
  const TcpState state = tcp_state(socket);
  if (state != TcpState::idle) return state == TcpState::listening ? 0 : EINVAL;
  const auto local = local_endpoint(socket);
  if (!local) return EINVAL;
  if (!own.holds(local->address))
    return bind(socket, {socket_option(socket, SO_DOMAIN) == AF_INET ? ipv4_mapped : Address{}, 0});
  send_with_most_hops(socket);
  return clashes(socket, *local) ? EADDRINUSE : 0;
}

std::optional<IpEndpoint> LoopbackPart::server_for(const IpEndpoint& target) const {
  const auto wanted = own.real(target.address);
  if (!wanted || target.port == 0) return std::nullopt;
  std::optional<IpEndpoint> found;
  for (const auto& socket : listening_at(target.port)) {
    if (socket.address == *wanted || (!found && own.covers(socket.address, *wanted)))
      found = {socket.address, target.port};
  }
  return found;
}

std::optional<IpEndpoint> LoopbackPart::endpoint_of(ino_t socket, int family) const {
  const auto found = listening_.with_inode(socket, family);
  return found ? std::optional(IpEndpoint{found->address, found->port}) : std::nullopt;
}

}  // namespace opkit::broker
