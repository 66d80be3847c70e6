#include "sandbox/broker/splice.hpp"

#include <fcntl.h>
#include <poll.h>

namespace opkit::broker {
namespace {

struct BoundSocket {
  Fd socket;
  IpEndpoint endpoint;
};

OrErrno<BoundSocket> bind_any_port(const CommandsNetwork& network, int type, const Address& address) {
  const IpEndpoint any_port{address, 0};
  Fd socket = network.make_socket(any_port.family(), type);
  if (const int error = socket ? network.bind(socket, any_port) : errno; error != 0) return errno_of(error);
  const auto endpoint = local_endpoint(socket);
  if (!endpoint) return errno_of();
  return BoundSocket{std::move(socket), *endpoint};
}

}  // namespace

OrErrno<Splice> Splice::begin(const CommandsNetwork& network, const Fd& socket, const IpEndpoint& wanted,
                              bool is_held) {
  auto listener = bind_any_port(network, SOCK_STREAM, loopback_endpoint(wanted.family(), 0).address);
  if (!listener) return errno_of(listener.error());
  int error = is_held ? demand_most_hops(listener->socket, true) : 0;
  if (error == 0) error = error_of(listen(listener->socket.get(), SOMAXCONN));
  if (error != 0) return errno_of(error);
  Splice splice;
  splice.socket_.reset(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0));
  if (!splice.socket_) return errno_of();
  splice.blocks_ = is_blocking(socket);
  const NotBlocking for_now(socket);
  error = network.connect(socket, listener->endpoint);
  if (error != EINPROGRESS && error != 0) return errno_of(error);
  splice.listener_ = std::move(listener->socket);
  splice.is_held_ = is_held;
  return splice;
}

// On a socket that is connecting, the kernel ignores the address and waits, with the caller's own time limit
// and signals.
Answer Splice::answer() const {
  return blocks_ ? Answer{.kind = Answer::Kind::to_kernel, .is_connecting = true} : Answer::of(EINPROGRESS);
}

Fd Splice::accept(const Relays& relays) && {
  constexpr int longest_retry_ms = 65'000;
  const Splice spent = std::move(*this);
  if (spent.is_held_) demand_most_hops(spent.listener_, false);
  const auto client = local_endpoint(spent.socket_);
  // A command that has sent its bytes and exited is still served.
  for (bool is_last = false; !is_last;) {
    is_last = !relays.await(spent.listener_, POLLIN, longest_retry_ms);
    Fd end(accept4(spent.listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (end && client && peer_endpoint(end) == client) return end;
    if (!end && errno != EAGAIN && errno != ECONNABORTED) break;
  }
  return {};
}

int overhear_lookup(const CommandsNetwork& network, Fd socket, int family, Relays& relays,
                    std::function<void(std::string_view)> on_question) {
  auto server = bind_any_port(network, SOCK_DGRAM, loopback_endpoint(family, 0).address);
  if (!server) return server.error();
  if (const int error = connect_to(socket, server->endpoint); error != 0) return error;
  const auto client = local_endpoint(socket);
  if (const int error = client ? connect_to(server->socket, *client) : errno; error != 0) return error;
  relays.start([&relays, socket = std::move(socket), server = std::move(server->socket),
                on_question = std::move(on_question)]() mutable {
    constexpr int patience_ms = 1000;
    std::array<char, 512> packet{};
    std::ignore = relays.await(server, POLLIN, patience_ms);
    const auto count = recv(server.get(), packet.data(), packet.size(), 0);
    if (count <= 0) return;
    on_question({packet.data(), static_cast<std::size_t>(count)});
    server.reset();
    // A datagram to the closed port leaves ECONNREFUSED on the socket. Where the resolver's own next one has
    // done so already, the first `send` takes that error away.
    if (send(socket.get(), "", 0, MSG_DONTWAIT) < 0) send(socket.get(), "", 0, MSG_DONTWAIT);
  });
  return 0;
}

}  // namespace opkit::broker
