#include <linux/netlink.h>
#include <poll.h>
#include <unistd.h>

#include "sandbox/broker/callers_memory.hpp"
#include "sandbox/broker/sockets.hpp"

namespace opkit::broker {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

// The kernel takes a raw socket of this family for one of datagrams.
bool is_named_datagram(int family, int type) {
  return family == AF_UNIX && (type == SOCK_DGRAM || type == SOCK_RAW);
}

}  // namespace

// Netlink only asks the kernel for what /proc and /sys show too.
int Sockets::refusal_of(int family, int type, int protocol) const {
  if (family == AF_VSOCK) return EACCES;
  if (host_.has_network || family == AF_UNIX) return 0;
  if (family == AF_NETLINK)
    return protocol == NETLINK_ROUTE || protocol == NETLINK_SOCK_DIAG ? 0 : EPROTONOSUPPORT;
  if (family != AF_INET && family != AF_INET6) return EAFNOSUPPORT;
  if (type != SOCK_STREAM && type != SOCK_DGRAM) return EPERM;
  return protocol == 0 || protocol == (type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP) ? 0 : EPROTONOSUPPORT;
}

// The arguments are plain numbers, which no other thread can change.
Answer Sockets::make(const Notice& notice) {
  const auto family = notice.int_at(0);
  const auto flags = notice.int_at(1) & socket_flags;
  const auto type = notice.int_at(1) & ~socket_flags;
  const auto protocol = notice.int_at(2);
  if (const int refusal = refusal_of(family, type, protocol); refusal != 0) return Answer::of(refusal);
  const bool is_datagram = is_named_datagram(family, type) || (type == SOCK_DGRAM && is_confined_ip(family));
  if (!is_datagram && (is_left_to_kernel(family) || kept_.can_copy_from(notice.thread)))
    return Answer::to_kernel();
  Answer answer{.kind = Answer::Kind::descriptor,
                .file = Fd(socket(family, type | flags | SOCK_CLOEXEC, protocol)),
                .closes_on_exec = (flags & SOCK_CLOEXEC) != 0};
  const auto inode = answer.file ? kept_.keep_new(answer.file) : errno_of();
  if (!inode) return Answer::of(inode.error());
  return is_datagram ? datagrams_.hand_over(notice, *inode, std::move(answer)) : std::move(answer);
}

// A pair of datagram sockets could send to any name. One of packets keeps its messages apart too, and cannot.
Answer Sockets::make_pair(const Notice& notice) {
  const auto family = notice.int_at(0);
  const auto flags = notice.int_at(1) & socket_flags;
  const auto type = notice.int_at(1) & ~socket_flags;
  if (family != AF_UNIX) return Answer::of(EOPNOTSUPP);
  if (!is_named_datagram(family, type) || host_.landlock_guards_sockets) return Answer::to_kernel();
  const CallersMemory memory(listener_, notice);
  std::array<int, 2> numbers{-1, -1};
  if (const int error = memory.put_value(notice.arguments[3], numbers); error != 0) return Answer::of(error);
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | flags | SOCK_CLOEXEC, 0, numbers.data()) != 0)
    return Answer::of(errno);
  const std::array<Fd, 2> ends{Fd(numbers[0]), Fd(numbers[1])};
  for (std::size_t end = 0; end < ends.size(); ++end) {
    const auto number = listener_.add_descriptor(notice, ends.at(end), (flags & SOCK_CLOEXEC) != 0);
    if (!number) return Answer::of(number.error());
    numbers.at(end) = *number;
  }
  return Answer::of(memory.put_value(notice.arguments[3], numbers));
}

bool Sockets::is_for_ipv6_alone(const Fd& server) const {
  const auto real = local_endpoint(server);
  return real && !is_ipv4(loopback_->own.shown_when_connected(real->address));
}

// The kernel would name the client ::ffff:127.0.0.1, which Redis and PostgreSQL take for a stranger. Only the
// kernel can wait and still be interrupted, though.
Answer Sockets::accept(const Notice& notice) {
  const int flags = notice.number == SYS_accept4 ? notice.int_at(3) : 0;
  if (ipv6_servers_.empty() || (flags & ~socket_flags) != 0) return Answer::to_kernel();
  const auto server = kept_.of(notice);
  if (!server || !server->copy || !ipv6_servers_.contains(server->inode)) return Answer::to_kernel();
  const bool waits = is_blocking(server->copy);
  if (pollfd client{server->copy.get(), POLLIN, 0}; waits && poll(&client, 1, 0) != 1)
    return Answer::to_kernel();
  const NotBlocking for_now(server->copy);
  sockaddr_in6 peer{};
  socklen_t size = sizeof peer;
  Fd end(accept4(server->copy.get(), reinterpret_cast<sockaddr*>(&peer), &size, flags | SOCK_CLOEXEC));
  FileStatus status{};
  if (!end || fstat(end.get(), &status) != 0)
    return waits && errno == EAGAIN ? Answer::to_kernel() : Answer::of(errno);
  const auto at = [](std::uint16_t port) { return ip_address(loopback_endpoint(AF_INET6, port), AF_INET6); };
  const auto& names = names_[status.st_ino] = {at(local_endpoint(end).value_or(IpEndpoint{}).port),
                                               at(ntohs(peer.sin6_port))};
  if (const int error = notice.arguments[1] != 0 ? put_name(notice, names.peer) : 0; error != 0)
    return Answer::of(error);
  return {.kind = Answer::Kind::descriptor,
          .file = std::move(end),
          .closes_on_exec = (flags & SOCK_CLOEXEC) != 0};
}

// A socket that the broker does not know comes from `accept`, or from another call.
std::string Sockets::local_name(const CallersSocket& socket) const {
  if (const auto* names = names_.find(socket.inode)) return names->local;
  if (socket.family == AF_UNIX) return named_.shown(local_address(socket.copy));
  const int family = socket.copy ? socket.family : tcp_family_behind(socket.link);
  if (!is_confined_ip(family)) return {};
  const auto real = socket.copy ? local_endpoint(socket.copy) : loopback_->endpoint_of(socket.inode, family);
  if (!real || !loopback_->own.holds(real->address)) return {};
  const bool listens = socket.copy && tcp_state(socket.copy) == TcpState::listening;
  const OwnLoopback& own = loopback_->own;
  return ip_address(
      {listens ? own.shown(real->address) : own.shown_when_connected(real->address), real->port}, family);
}

Answer Sockets::tell_name(const Notice& notice) {
  const auto socket = kept_.of(notice);
  if (!socket) return Answer::to_kernel();
  std::string name;
  if (notice.number == SYS_getsockname) {
    name = local_name(*socket);
  } else if (const auto* names = names_.find(socket->inode)) {
    // Programs learn from this call whether a connection has been made.
    if (!socket->copy || socket->type == SOCK_DGRAM || has_peer(socket->copy)) name = names->peer;
  }
  return name.empty() ? Answer::to_kernel() : Answer::of(put_name(notice, name));
}

int Sockets::put_name(const Notice& notice, const std::string& name) const {
  const CallersMemory memory(listener_, notice);
  const auto room = memory.value_at<int>(notice.arguments[2]);
  if (!room || *room < 0) return room ? EINVAL : room.error();
  const int error = memory.put_bytes(notice.arguments[1], name.substr(0, *room));
  return error != 0 ? error : memory.put_value(notice.arguments[2], static_cast<socklen_t>(name.size()));
}

}  // namespace opkit::broker
