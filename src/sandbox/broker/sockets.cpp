#include "sandbox/broker/sockets.hpp"

#include <algorithm>

#include "sandbox/broker/callers_memory.hpp"
#include "sandbox/linux/socket_calls.hpp"

namespace opkit::broker {
namespace {

// The kernel's own check comes before any other.
OrErrno<IpEndpoint> endpoint_for(const CallersSocket& socket, std::string_view address) {
  const auto endpoint = parse_endpoint(address);
  if (endpoint && family_of_address(address) == socket.family) return *endpoint;
  const std::size_t least =
      socket.family == AF_INET ? sizeof(sockaddr_in) : offsetof(sockaddr_in6, sin6_scope_id);
  return errno_of(address.size() < least ? EINVAL : EAFNOSUPPORT);
}

// The kernel ignores the address on a socket that is connecting or connected. No one listens at port 0.
int progress_of(const Fd& socket) {
  const NotBlocking for_now(socket);
  return connect_to(socket, loopback_endpoint(AF_INET, 0));
}

bool has_run_out(const Fd& socket, Clock::time_point start) {
  timeval limit{};
  socklen_t size = sizeof limit;
  getsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, &size);
  const auto patience = std::chrono::seconds(limit.tv_sec) + std::chrono::microseconds(limit.tv_usec);
  return patience.count() != 0 && Clock::now() - start >= patience;
}

}  // namespace

Sockets::Sockets(Gateway& gateway, const Listener& listener, Connector& connector)
    : gateway_(gateway),
      host_(gateway.shared_host.value()),
      listener_(listener),
      connector_(connector),
      loopback_(std::make_shared<LoopbackPart>(gateway.own_loopback())),
      kept_(listener, host_.supervisor),
      named_(loopback_->own, host_.granted_sockets),
      datagrams_(listener, connector, *loopback_, kept_, names_, named_) {
  connector.use(loopback_);
}

bool Sockets::serves(const Notice& notice) {
  return notice.number == SYS_socketpair || std::ranges::count(naming_socket_calls, notice.number) > 0 ||
         std::ranges::count(sending_calls, notice.number) > 0;
}

Answer Sockets::perform(const Notice& notice, std::optional<Performer>& performer) {
  switch (notice.number) {
    case SYS_socket: return make(notice);
    case SYS_socketpair: return make_pair(notice);
    case SYS_getsockname:
    case SYS_getpeername: return tell_name(notice);
    case SYS_listen: return listen(notice);
    case SYS_accept:
    case SYS_accept4: return accept(notice);
    case SYS_bind:
    case SYS_connect: return attach(notice, performer);
    default: return performer ? datagrams_.send(notice, *performer) : Answer::to_kernel();
  }
}

void Sockets::settle() {
  constexpr auto least_pause = std::chrono::milliseconds(5);
  if (Clock::now() - last_settled_ < least_pause) return;
  kept_.release_closed_if_watched();
  std::erase_if(dialling_, [&](ino_t inode) { return has_finished_handshake(inode); });
  last_settled_ = Clock::now();
}

// With the host's network only a socket's name can be forbidden, and a new Landlock stops one that is swapped
// in.
bool Sockets::is_left_to_kernel(int family) const {
  return host_.has_network && host_.landlock_guards_sockets && family != AF_UNIX;
}

bool Sockets::is_confined_ip(int family) const {
  return !host_.has_network && (family == AF_INET || family == AF_INET6);
}

Answer Sockets::attach(const Notice& notice, std::optional<Performer>& performer) {
  const auto size = static_cast<std::uint32_t>(notice.arguments[2]);
  if (size > sizeof(sockaddr_storage)) return Answer::of(EINVAL);
  auto address = CallersMemory(listener_, notice).bytes_at(notice.arguments[1], size);
  if (is_left_to_kernel(family_of_address(address.value_or("")))) return Answer::to_kernel();
  if (!address && address.error() == EPERM)
    gateway_.notes.insert("a program could not use a socket, as it has closed its memory to the broker");
  if (!address || !performer) return Answer::of(address ? EPERM : address.error());
  auto socket = kept_.of(notice);
  if (!socket) return Answer::of(socket.error());
  const Call call{notice, *performer, std::move(*socket), std::move(*address)};
  if (notice.number == SYS_bind) return Answer::of(call.socket.copy ? bind(call) : EINVAL);
  Answer answer = call.socket.copy ? connect(call) : Answer::of(waits_.contains(notice.id) ? 0 : EISCONN);
  if (answer.kind != Answer::Kind::later) waits_.erase(notice.id);
  return answer;
}

void Sockets::note_local_name(const CallersSocket& socket) {
  if (const auto real = local_endpoint(socket.copy))
    names_[socket.inode].local = ip_address({loopback_->shown(real->address), real->port}, socket.family);
}

// Programs find a free port by binding a socket and closing it.
int Sockets::bind(const Call& call) {
  int error = bind_once(call);
  if (error == EADDRINUSE && kept_.release_closed()) error = bind_once(call);
  if (error == 0 && call.socket.family != AF_NETLINK) kept_.watch(call.socket);
  return error;
}

int Sockets::bind_once(const Call& call) {
  const CallersSocket& socket = call.socket;
  if (socket.family == AF_UNIX) {
    auto name = named_.bind(call.performer, call.notice.thread, socket.copy, call.address);
    if (name) names_[socket.inode].local = std::move(*name);
    return name ? 0 : name.error();
  }
  if (!is_confined_ip(socket.family)) return bind_address(socket.copy, call.address);
  const auto endpoint = endpoint_for(socket, call.address);
  const int error = endpoint ? loopback_->bind(socket.copy, *endpoint) : endpoint.error();
  if (error == 0) note_local_name(socket);
  return error;
}

Answer Sockets::listen(const Notice& notice) {
  const auto socket = kept_.of(notice);
  if (host_.has_network) {
    if (socket && socket->type != SOCK_DGRAM) kept_.release(socket->inode);
    return Answer::to_kernel();
  }
  if (!socket) return Answer::of(socket.error());
  const auto backlog = notice.int_at(1);
  if (!socket->copy) {
    const auto* names = names_.find(socket->inode);
    return Answer::of(names != nullptr && names->peer.empty() ? 0 : EINVAL);
  }
  const bool is_tcp = is_confined_ip(socket->family) && socket->type == SOCK_STREAM;
  int error = is_tcp ? loopback_->prepare_to_listen(socket->copy) : 0;
  if (error != 0) return Answer::of(error);
  const Answer published = is_tcp ? connector_.listen(socket->copy, backlog) : Answer::to_kernel();
  error = published.kind == Answer::Kind::done ? published.error
                                               : error_of(::listen(socket->copy.get(), backlog));
  if (error != 0) return Answer::of(error);
  if (is_tcp) note_local_name(*socket);
  if (is_tcp && is_for_ipv6_alone(socket->copy)) {
    ipv6_servers_.insert(socket->inode);
    kept_.watch(*socket);
  } else {
    kept_.release(socket->inode);
  }
  return Answer::of(0);
}

Answer Sockets::connect(const Call& call) {
  const CallersSocket& socket = call.socket;
  if (socket.type == SOCK_DGRAM && (socket.family == AF_UNIX || is_confined_ip(socket.family)))
    return Answer::of(datagrams_.connect(call.performer, call.notice.thread, socket, call.address));
  if (socket.family == AF_UNIX) return wait_or_fail(call, connect_by_name(call));
  if (is_confined_ip(socket.family) && family_of_address(call.address) != AF_UNSPEC) return connect_tcp(call);
  const int error = [&] {
    const NotBlocking for_now(socket.copy);
    return connect_address(socket.copy, call.address);
  }();
  if (socket.type == SOCK_STREAM) follow_handshake(socket);
  return wait_or_fail(call, error);
}

int Sockets::connect_by_name(const Call& call) {
  const auto way = named_.way_to(call.performer, call.notice.thread, call.address);
  if (!way) return way.error();
  const NotBlocking for_now(call.socket.copy);
  const int error = connect_address(call.socket.copy, way->address);
  if (error != 0) return error;
  names_[call.socket.inode].peer = call.address;
  kept_.release(call.socket.inode);
  return 0;
}

Answer Sockets::connect_tcp(const Call& call) {
  const CallersSocket& socket = call.socket;
  if (waits_.contains(call.notice.id) || tcp_state(socket.copy) != TcpState::idle) {
    const int error = progress_of(socket.copy);
    follow_handshake(socket);
    return wait_or_fail(call, error);
  }
  if (!ipv6_servers_.empty()) kept_.release_closed_if_watched();
  const auto asked = endpoint_for(socket, call.address);
  if (!asked) return Answer::of(asked.error());
  const IpEndpoint target = reached_by({loopback_->shown(asked->address), asked->port});
  Answer led = connector_.connect(call.notice, socket.copy, target);
  if (led.kind == Answer::Kind::later || (led.kind == Answer::Kind::done && led.error != EINPROGRESS))
    return led;
  int error = EINPROGRESS;
  if (led.kind == Answer::Kind::to_kernel && !led.is_connecting) {
    const auto server = loopback_->server_for(target);
    if (!server) return Answer::of(is_loopback(target.address) ? ECONNREFUSED : ENETUNREACH);
    const NotBlocking for_now(socket.copy);
    error = loopback_->connect(socket.copy, *server);
  }
  note_connection(socket, target);
  if (error == EINPROGRESS && is_blocking(socket.copy)) error = progress_of(socket.copy);
  follow_handshake(socket);
  return wait_or_fail(call, error);
}

void Sockets::note_connection(const CallersSocket& socket, const IpEndpoint& target) {
  auto& names = names_[socket.inode];
  names.peer = ip_address(target, socket.family);
  const auto real = local_endpoint(socket.copy);
  if (!real) return;
  const IpEndpoint local{loopback_->shown(real->address), real->port};
  const bool was_chosen = loopback_->own.holds(real->address) && reached_by(local) == local;
  names.local =
      ip_address(was_chosen ? local : loopback_endpoint(target.family(), local.port), socket.family);
}

// `error` is that of a try that did not block.
Answer Sockets::wait_or_fail(const Call& call, int error) {
  const bool would_block =
      error == EINPROGRESS || error == EALREADY || (error == EAGAIN && call.socket.family == AF_UNIX);
  if (!would_block || !is_blocking(call.socket.copy)) return Answer::of(error);
  if (!waits_.contains(call.notice.id))
    std::erase_if(waits_, [&](const auto& other) { return !listener_.is_waiting(other.second.notice); });
  const Wait& wait = waits_.try_emplace(call.notice.id, Wait{call.notice}).first->second;
  if (!has_run_out(call.socket.copy, wait.start)) return Answer::later();
  return Answer::of(error == EALREADY ? EINPROGRESS : error);
}

void Sockets::follow_handshake(const CallersSocket& socket) {
  kept_.keep(socket);
  if (has_finished_handshake(socket.inode)) {
    dialling_.erase(socket.inode);
  } else {
    kept_.watch(socket);
    dialling_.insert(socket.inode);
  }
}

bool Sockets::has_finished_handshake(ino_t inode) {
  const Fd* socket = kept_.find(inode);
  if (socket == nullptr) return true;
  if (tcp_state(*socket) == TcpState::connecting) {
    const auto peer = host_.has_network ? std::nullopt : dialled_endpoint(*socket);
    if (!peer || loopback_->server_for(*peer)) return false;
    // The socket ignores the kernel's refusal too, and would go on trying for minutes.
    if (tcp_state(*socket) == TcpState::connecting) shutdown(socket->get(), SHUT_RDWR);
  }
  if (!host_.has_network) demand_most_hops(*socket, false);
  // One that has failed holds nothing, and the command may try it again.
  if (tcp_state(*socket) != TcpState::idle || kept_.can_copy()) kept_.release(inode);
  return true;
}

}  // namespace opkit::broker
