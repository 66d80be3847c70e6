#include "sandbox/proxy/endpoint.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>

#include <cstring>

namespace opkit {
namespace {

using AddressReader = int (*)(int, sockaddr*, socklen_t*);
using AddressTaker = int (*)(int, const sockaddr*, socklen_t);

std::string read_address(AddressReader read, const Fd& socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (read(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) return {};
  return {reinterpret_cast<const char*>(&address), size};
}

int give_address(AddressTaker take, const Fd& socket, std::string_view address) {
  const auto size = static_cast<socklen_t>(address.size());
  return take(socket.get(), reinterpret_cast<const sockaddr*>(address.data()), size) == 0 ? 0 : errno;
}

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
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

std::string ip_address(const IpEndpoint& endpoint, int family) {
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
  std::memcpy(&four.sin_addr, &endpoint.address[ipv4_offset], sizeof four.sin_addr);
  std::memcpy(&six.sin6_addr, endpoint.address.data(), sizeof six.sin6_addr);
  return is_ipv4(endpoint.address) && family == AF_INET ? bytes_of(four) : bytes_of(six);
}

std::string unix_address(std::string_view name) { return bytes_of(sa_family_t{AF_UNIX}).append(name); }

int family_of_address(std::string_view address) {
  sa_family_t family = 0;
  return address.copy(reinterpret_cast<char*>(&family), sizeof family) == sizeof family ? family : -1;
}

std::string local_address(const Fd& socket) { return read_address(getsockname, socket); }
bool has_peer(const Fd& socket) { return !read_address(getpeername, socket).empty(); }

std::optional<IpEndpoint> local_endpoint(const Fd& socket) { return parse_endpoint(local_address(socket)); }

std::optional<IpEndpoint> peer_endpoint(const Fd& socket) {
  return parse_endpoint(read_address(getpeername, socket));
}

// The kernel wants the exact size.
std::optional<IpEndpoint> dialled_endpoint(const Fd& socket) {
  std::string address = local_address(socket);
  auto size = static_cast<socklen_t>(address.size());
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERNAME, address.data(), &size) != 0) return std::nullopt;
  return parse_endpoint(address);
}

Fd stream_socket(int family) { return Fd(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }
Fd datagram_socket(int family) { return Fd(socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }

int socket_option(const Fd& socket, int option, int level) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket.get(), level, option, &value, &size) == 0 ? value : -1;
}

void set_socket_option(const Fd& socket, int option, int value, int level) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

int bind_address(const Fd& socket, std::string_view address) { return give_address(bind, socket, address); }

int connect_address(const Fd& socket, std::string_view address) {
  return give_address(connect, socket, address);
}

int bind_to(const Fd& socket, const IpEndpoint& endpoint) {
  return bind_address(socket, ip_address(endpoint, socket_option(socket, SO_DOMAIN)));
}

int connect_to(const Fd& socket, const IpEndpoint& endpoint) {
  return connect_address(socket, ip_address(endpoint, socket_option(socket, SO_DOMAIN)));
}

int send_to(const Fd& socket, std::string_view address, std::string_view bytes) {
  const auto count =
      sendto(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(address.data()), static_cast<socklen_t>(address.size()));
  return count >= 0 ? 0 : errno;
}

int send_from(const Fd& socket, const Address& source, std::string address, std::string bytes) {
  in_pktinfo route{};
  std::memcpy(&route.ipi_spec_dst, &source[ipv4_offset], sizeof route.ipi_spec_dst);
  std::string control = bytes_of(cmsghdr{CMSG_LEN(sizeof route), IPPROTO_IP, IP_PKTINFO}) + bytes_of(route);
  iovec part{bytes.data(), bytes.size()};
  const msghdr message{
      address.data(), static_cast<socklen_t>(address.size()), &part, 1, control.data(), control.size(), 0};
  return sendmsg(socket.get(), &message, MSG_NOSIGNAL) >= 0 ? 0 : errno;
}

bool is_blocking(const Fd& socket) { return (fcntl(socket.get(), F_GETFL) & O_NONBLOCK) == 0; }

NotBlocking::NotBlocking(const Fd& socket) : socket_(socket.get()), flags_(fcntl(socket_, F_GETFL)) {
  if ((flags_ & O_NONBLOCK) == 0) fcntl(socket_, F_SETFL, flags_ | O_NONBLOCK);
}

NotBlocking::~NotBlocking() {
  if ((flags_ & O_NONBLOCK) == 0) fcntl(socket_, F_SETFL, flags_);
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
