#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>

#include "core/base/files.hpp"
#include "sandbox/proxy/host_filter.hpp"

namespace opkit {

struct IpEndpoint {
  Address address{};
  std::uint16_t port = 0;

  auto operator<=>(const IpEndpoint&) const = default;

  [[nodiscard]] int family() const { return is_ipv4(address) ? AF_INET : AF_INET6; }
  /// As a host list takes it.
  [[nodiscard]] std::string text() const;
};

IpEndpoint loopback_endpoint(int family, std::uint16_t port);
/// Where a connection to `endpoint` leads: 0.0.0.0 and :: stand for the loopback.
IpEndpoint reached_by(const IpEndpoint& endpoint);

/// From the bytes of a `sockaddr`. Nothing for other families than IPv4 and IPv6.
std::optional<IpEndpoint> parse_endpoint(std::string_view socket_address);
std::optional<IpEndpoint> local_endpoint(const Fd& socket);
std::optional<IpEndpoint> peer_endpoint(const Fd& socket);

// An address is the bytes of a `sockaddr`.
std::string ip_address(const IpEndpoint& endpoint, int family);
/// From a path, or from an abstract name with its leading zero.
std::string unix_address(std::string_view name);
/// -1 for one that is too short to have any.
int family_of_address(std::string_view address);
/// Empty on failure.
std::string local_address(const Fd& socket);
bool has_peer(const Fd& socket);
/// The peer, also while the handshake goes on.
std::optional<IpEndpoint> dialled_endpoint(const Fd& socket);

// Both make a socket that does not block, in this process's own network.
Fd stream_socket(int family);
Fd datagram_socket(int family);
/// -1 where it cannot be read.
int socket_option(const Fd& socket, int option, int level = SOL_SOCKET);
void set_socket_option(const Fd& socket, int option, int value, int level = SOL_SOCKET);

// These give an errno, or 0. An IPv6 socket takes an IPv4 endpoint too.
int bind_address(const Fd& socket, std::string_view address);
int connect_address(const Fd& socket, std::string_view address);
int send_to(const Fd& socket, std::string_view address, std::string_view bytes);
/// With another IPv4 address of this machine as the source.
int send_from(const Fd& socket, const Address& source, std::string address, std::string bytes);
int bind_to(const Fd& socket, const IpEndpoint& endpoint);
int connect_to(const Fd& socket, const IpEndpoint& endpoint);

/// Its peer gets an error once it is closed, and not an end that looks orderly.
void reset_on_close(const Fd& socket);

bool is_blocking(const Fd& socket);

/// While this lives, a socket does not block, for whoever has it open.
class NotBlocking {
 public:
  explicit NotBlocking(const Fd& socket);
  NotBlocking(const NotBlocking&) = delete;
  NotBlocking& operator=(const NotBlocking&) = delete;
  ~NotBlocking();

 private:
  int socket_;
  int flags_;
};

/// A connection that is being made.
class Dial {
 public:
  Dial(Fd socket, const IpEndpoint& endpoint);
  /// From this process's own network.
  explicit Dial(const IpEndpoint& endpoint) : Dial(stream_socket(endpoint.family()), endpoint) {}

  /// 0 once it is made, EINPROGRESS until then, or why it failed. Never waits.
  int state();
  [[nodiscard]] Fd& socket() { return socket_; }

 private:
  Fd socket_;
  int state_;
};

}  // namespace opkit
