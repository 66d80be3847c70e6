#include "surfaces/web/listener.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "core/base/text.hpp"
#include "surfaces/web/http.hpp"

namespace opkit::web {
namespace {

constexpr int socket_flags = SOCK_CLOEXEC | SOCK_NONBLOCK;

void switch_on(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

// Under the usual limit of 1,024, connections would use up the descriptors that calls need.
void make_room_for_connections() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = std::clamp<rlim_t>(4 * max_connections, files.rlim_cur, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

int Listener::accept() const {
  const int connection = accept4(socket.get(), nullptr, nullptr, socket_flags);
  if (connection >= 0) switch_on(connection, IPPROTO_TCP, TCP_NODELAY);
  return connection;
}

Result<Listener> listen_on_loopback(std::uint16_t port) {
  make_room_for_connections();
  Fd socket(::socket(AF_INET, SOCK_STREAM | socket_flags, 0));
  if (socket) switch_on(socket.get(), SOL_SOCKET, SO_REUSEADDR);
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const general = reinterpret_cast<sockaddr*>(&address);  // NOLINT(*-reinterpret-cast)
  socklen_t size = sizeof address;
  if (!socket || bind(socket.get(), general, size) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), general, &size) != 0) {
    return fail(Outcome::unavailable, fmt::format("cannot listen on port {}: {}", port, error_text(errno)),
                "choose another with --port; 0 picks a free one");
  }
  return Listener{std::move(socket), ntohs(address.sin_port)};
}

}  // namespace opkit::web
