#include "sandbox/proxy/published_ports.hpp"

#include "sandbox/proxy/endpoint.hpp"

namespace opkit {
namespace {

Error publishing_error(const IpEndpoint& endpoint, int error) {
  const auto because = [&](std::string_view cause) {
    return fmt::format("cannot publish port {}: {}", endpoint.port, cause);
  };
  if (error == EADDRINUSE) {
    return {Outcome::unavailable, because(endpoint.text() + " is in use on this machine"),
            "stop what listens there, which may be a job (`opkit job list`), or use another port"};
  }
  return {Outcome::unavailable, because(error_text(error)), error == EACCES ? "use a port from 1024 on" : ""};
}

}  // namespace

Result<void> PublishedPorts::reserve(std::uint16_t port) {
  if (!sockets_[port].bound.empty()) return {};
  std::vector<Fd> bound;
  for (const int family : {AF_INET, AF_INET6}) {
    const IpEndpoint endpoint = loopback_endpoint(family, port);
    Fd socket = stream_socket(family);
    int error = socket ? 0 : errno;
    // The last run's closed connections are no obstacle. But left on, this would let others bind the port.
    set_socket_option(socket, SO_REUSEADDR, 1);
    if (error == 0) error = bind_to(socket, endpoint);
    set_socket_option(socket, SO_REUSEADDR, 0);
    const bool lacks_ipv6 = family == AF_INET6 && (error == EAFNOSUPPORT || error == EADDRNOTAVAIL);
    if (error != 0 && !lacks_ipv6) return fail(publishing_error(endpoint, error));
    if (error == 0) bound.push_back(std::move(socket));
  }
  sockets_[port].bound = std::move(bound);
  return {};
}

Result<std::vector<Fd>> PublishedPorts::open(std::uint16_t port) {
  Sockets& sockets = sockets_[port];
  if (sockets.is_open) return {};
  if (auto reserved = reserve(port); !reserved) return fail(reserved.error());
  for (const Fd& socket : sockets.bound) {
    set_socket_option(socket, SO_REUSEADDR, 1);
    if (listen(socket.get(), SOMAXCONN) == 0) continue;
    const int error = errno;
    return fail(publishing_error(local_endpoint(socket).value_or(IpEndpoint{.port = port}), error));
  }
  sockets.is_open = true;
  return std::move(sockets.bound);
}

}  // namespace opkit
