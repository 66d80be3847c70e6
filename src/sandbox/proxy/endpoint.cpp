#include "sandbox/proxy/endpoint.hpp"

#include <arpa/inet.h>
#include <poll.h>

#include <cstring>

namespace opkit {
namespace {

using AddressReader = int (*)(int, sockaddr*, socklen_t*);
using AddressTaker = int (*)(int, const sockaddr*, socklen_t);

std::optional<IpEndpoint> read_endpoint(AddressReader read, const Fd& socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (read(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) return std::nullopt;
  return parse_endpoint({reinterpret_cast<const char*>(&address), size});
}

int give_endpoint(AddressTaker take, const Fd& socket, const IpEndpoint& endpoint) {
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
  std::memcpy(&four.sin_addr, &endpoint.address[ipv4_offset], sizeof four.sin_addr);
  std::memcpy(&six.sin6_addr, endpoint.address.data(), sizeof six.sin6_addr);
  const int result = is_ipv4(endpoint.address) && socket_option(socket, SO_DOMAIN) == AF_INET
                         ? take(socket.get(), reinterpret_cast<const sockaddr*>(&four), sizeof four)
                         : take(socket.get(), reinterpret_cast<const sockaddr*>(&six), sizeof six);
  return result == 0 ? 0 : errno;
}

}  // namespace

std::string IpEndpoint::text() const {
  std::array<char, INET6_ADDRSTRLEN> host{};
  inet_ntop(family(), &address.at(is_ipv4(address) ? ipv4_offset : 0), host.data(), host.size());
  return Destination{host.data(), port}.text();
}

IpEndpoint loopback_endpoint(int family, std::uint16_t port) {
  return {parse_address(family == AF_INET ? "127.0.0.1" : "::1").value_or(Address{}), port};
}

IpEndpoint reached_by(const IpEndpoint& endpoint) {
  const bool is_wildcard = endpoint.address == Address{} || endpoint.address == ipv4_mapped;
  return is_wildcard ? loopback_endpoint(endpoint.family(), endpoint.port) : endpoint;
}

std::optional<IpEndpoint> parse_endpoint(std::string_view socket_address) {
  sockaddr_in four{};
  sockaddr_in6 six{};
  socket_address.copy(reinterpret_cast<char*>(&four), sizeof four);
  socket_address.copy(reinterpret_cast<char*>(&six), sizeof six);
  IpEndpoint endpoint{ipv4_mapped, ntohs(four.sin_port)};
  if (four.sin_family == AF_INET && socket_address.size() >= sizeof four) {
    std::memcpy(&endpoint.address[ipv4_offset], &four.sin_addr, sizeof four.sin_addr);
  } else if (six.sin6_family == AF_INET6 && socket_address.size() >= offsetof(sockaddr_in6, sin6_scope_id)) {
    std::memcpy(endpoint.address.data(), &six.sin6_addr, sizeof six.sin6_addr);
  } else {
    return std::nullopt;
  }
  return endpoint;
}

std::optional<IpEndpoint> local_endpoint(const Fd& socket) { return read_endpoint(getsockname, socket); }
std::optional<IpEndpoint> peer_endpoint(const Fd& socket) { return read_endpoint(getpeername, socket); }

Fd stream_socket(int family) { return Fd(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }

int socket_option(const Fd& socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket.get(), SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

void set_socket_option(const Fd& socket, int option, int value) {
  setsockopt(socket.get(), SOL_SOCKET, option, &value, sizeof value);
}

int bind_to(const Fd& socket, const IpEndpoint& endpoint) { return give_endpoint(bind, socket, endpoint); }
int connect_to(const Fd& socket, const IpEndpoint& endpoint) {
  return give_endpoint(connect, socket, endpoint);
}

void reset_on_close(const Fd& socket) {
  const linger at_once{1, 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

Dial::Dial(Fd socket, const IpEndpoint& endpoint)
    : socket_(std::move(socket)), state_(socket_ ? connect_to(socket_, endpoint) : errno) {}

int Dial::state() {
  pollfd writable{socket_.get(), POLLOUT, 0};
  if (state_ == EINPROGRESS && poll(&writable, 1, 0) > 0) {
    // A server that answers and hangs up at once was reached, and its answer is still to be read.
    state_ = socket_option(socket_, SO_ERROR);
    if (state_ == ECONNRESET || state_ == EPIPE) state_ = 0;
  }
  return state_;
}

}  // namespace opkit
