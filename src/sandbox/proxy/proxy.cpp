#include "sandbox/proxy/proxy.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstring>

#include "core/base/units.hpp"
#include "sandbox/process/policy.hpp"
#include "sandbox/proxy/resolver.hpp"

namespace opkit {
namespace {

constexpr std::size_t max_proxy_connections = 256;
constexpr std::size_t max_refusals_named = 20;
constexpr int dial_timeout_ms = 15'000;

std::string proxy_response(std::string_view status, const std::string& body) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}\n",
      status, body.size() + 1, body);
}

Fd start_connecting(const Address& address, std::uint16_t port) {
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(port)};
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  std::memcpy(&four.sin_addr, &address[address.size() - sizeof four.sin_addr], sizeof four.sin_addr);
  std::memcpy(&six.sin6_addr, address.data(), address.size());
  const auto* target =
      is_ipv4(address) ? reinterpret_cast<const sockaddr*>(&four) : reinterpret_cast<const sockaddr*>(&six);
  Fd server(socket(target->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(server.get(), target, is_ipv4(address) ? sizeof four : sizeof six) != 0 && errno != EINPROGRESS)
    server.reset();
  return server;
}

// One direction of a connection. It reads only once it has passed on what it holds.
struct Flow {
  int from;
  int to;
  std::string held;
  bool ended = false;

  [[nodiscard]] pollfd wanted() const {
    if (ended) return {-1, 0, 0};
    return held.empty() ? pollfd{from, POLLIN, 0} : pollfd{to, POLLOUT, 0};
  }

  void advance() {
    if (held.empty()) {
      std::array<char, 32 * kib> buffer;  // NOLINT(*-member-init): filled by recv
      const auto count = recv(from, buffer.data(), buffer.size(), 0);
      if (count > 0) held.assign(buffer.data(), count);
      ended = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
      if (ended) shutdown(to, SHUT_WR);
    }
    if (held.empty()) return;
    const auto count = send(to, held.data(), held.size(), MSG_NOSIGNAL);
    if (count > 0) held.erase(0, count);
    ended = count < 0 && errno != EAGAIN && errno != EINTR;
  }
};

}  // namespace

std::map<std::string, std::string> proxy_environment(const Strings& hosts) {
  const std::string url = fmt::format("http://127.0.0.1:{}", proxy_port);
  // Loopback means the command's own, unless the list names the host's.
  const std::string direct = HostFilter(hosts).names_loopback() ? "" : "localhost,127.0.0.1,::1";
  return {{"http_proxy", url},  {"https_proxy", url}, {"no_proxy", direct},       {"HTTP_PROXY", url},
          {"HTTPS_PROXY", url}, {"NO_PROXY", direct}, {"NODE_USE_ENV_PROXY", "1"}};
}

Proxy::Proxy(Fd listener, const Strings& hosts) : listener_(std::move(listener)), filter_(hosts) {
  if (stopping_.fd() < 0) throw std::system_error(errno, std::system_category(), "cannot start the proxy");
  acceptor_ = std::jthread([this] { accept_connections(); });
}

Proxy::~Proxy() {
  stop_.request_stop();
  stopping_.set();
}

Strings Proxy::refused() const {
  const std::scoped_lock lock(mutex_);
  return {refused_.begin(), refused_.end()};
}

bool Proxy::await(const Fd& socket, short event, int timeout_ms) const {
  std::array<pollfd, 2> watched{{{socket.get(), event, 0}, {stopping_.fd(), POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), timeout_ms) < 0 && errno == EINTR) {
  }
  return watched[0].revents != 0 && watched[1].revents == 0;
}

bool Proxy::send_all(const Fd& socket, std::string_view bytes) const {
  while (!bytes.empty() && await(socket, POLLOUT)) {
    const auto count = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return bytes.empty();
}

void Proxy::accept_connections() {
  while (await(listener_, POLLIN)) {
    connections_.remove_if([](const Connection& connection) { return connection.done.load(); });
    const bool room = connections_.size() < max_proxy_connections;
    Fd client(room ? accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1);
    if (!client) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    Connection& connection = connections_.emplace_back();
    try {
      connection.thread = std::jthread([this, &connection, socket = std::move(client)]() mutable {
        serve(socket);
        socket.reset();
        connection.done = true;
      });
    } catch (const std::system_error&) {
      connection.done = true;  // Out of threads: the client sees a closed connection.
    }
  }
}

void Proxy::serve(const Fd& client) {
  std::string received;
  std::size_t head_end = std::string::npos;
  while (head_end == std::string::npos && received.size() < max_request_head) {
    std::array<char, 8 * kib> buffer{};
    const auto count = await(client, POLLIN) ? recv(client.get(), buffer.data(), buffer.size(), 0) : 0;
    if (count <= 0) return;
    received.append(buffer.data(), count);
    head_end = received.find("\r\n\r\n");
  }
  const auto request =
      head_end == std::string::npos ? std::nullopt : parse_proxy_request(received.substr(0, head_end += 4));
  if (!request) {
    std::ignore = send_all(
        client, proxy_response("400 Bad Request", "opkit: this proxy takes CONNECT and http:// requests"));
    return;
  }
  const auto server = dial(request->destination);
  if (!server) {
    const bool denied = server.error().outcome == Outcome::denied;
    std::ignore = send_all(client, proxy_response(denied ? "403 Forbidden" : "502 Bad Gateway",
                                                  "opkit: " + server.error().message));
    return;
  }
  if (request->forwarded_head.empty() && !send_all(client, "HTTP/1.1 200 Connection established\r\n\r\n"))
    return;
  relay(client, *server, request->forwarded_head + received.substr(head_end));
}

Result<Fd> Proxy::refuse(const std::string& entry) {
  const std::scoped_lock lock(mutex_);
  if (refused_.size() < max_refusals_named) refused_.insert(entry);
  return fail(Outcome::denied, entry + " is not on the host list");
}

// The name is checked before it is looked up, as a look-up can carry data too. Then the very address that
// was checked is dialled.
Result<Fd> Proxy::dial(const Destination& destination) {
  if (!filter_.allows_name(destination)) {
    const bool web_port = destination.port == 80 || destination.port == 443;
    return refuse(web_port && !parse_address(destination.host) ? destination.host : destination.text());
  }
  std::string barred;
  bool tried = false;
  for (const auto& text : resolve_host(destination.host, stop_.get_token())) {
    const Address address = parse_address(text).value_or(Address{});
    if (!filter_.allows_address(destination, address)) {
      if (barred.empty()) barred = Destination{text, destination.port}.text();
      continue;
    }
    tried = true;
    Fd server = start_connecting(address, destination.port);
    int error = 0;
    socklen_t size = sizeof error;
    if (server && await(server, POLLOUT, dial_timeout_ms) &&
        getsockopt(server.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0) {
      return server;
    }
  }
  if (!tried && !barred.empty()) return refuse(barred);
  return fail(Outcome::unavailable, (tried ? "cannot connect to " : "cannot find ") + destination.text());
}

void Proxy::relay(const Fd& client, const Fd& server, std::string from_client) const {
  const int on = 1;
  for (const int socket : {client.get(), server.get()})
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  Flow up{client.get(), server.get(), std::move(from_client)};
  Flow down{server.get(), client.get()};
  while (!up.ended || !down.ended) {
    std::array<pollfd, 3> watched{{up.wanted(), down.wanted(), {stopping_.fd(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) return;
    if (watched[2].revents != 0) return;
    if (watched[0].revents != 0) up.advance();
    if (watched[1].revents != 0) down.advance();
  }
}

}  // namespace opkit
