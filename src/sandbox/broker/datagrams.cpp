#include "sandbox/broker/datagrams.hpp"

#include <sys/un.h>

#include <bit>
#include <climits>

#include "sandbox/broker/callers_memory.hpp"
#include "sandbox/linux/socket_calls.hpp"

namespace opkit::broker {
namespace {

constexpr std::size_t largest_datagram = 256 * kib;
constexpr int loopback_interface = 1;

OrErrno<std::string> gathered(const CallersMemory& memory, std::uint64_t parts, std::size_t count) {
  if (count > IOV_MAX) return errno_of(EMSGSIZE);
  std::string bytes;
  for (std::size_t at = 0; at < count; ++at) {
    const auto part = memory.value_at<iovec>(parts + (at * sizeof(iovec)));
    if (!part) return errno_of(part.error());
    if (part->iov_len > largest_datagram - bytes.size()) return errno_of(EMSGSIZE);
    const auto more = memory.bytes_at(std::bit_cast<std::uint64_t>(part->iov_base), part->iov_len);
    if (!more) return more;
    bytes += *more;
  }
  return bytes;
}

OrErrno<std::string> address_at(const CallersMemory& memory, std::uint64_t address, socklen_t size) {
  if (address == 0) return "";
  return size <= sizeof(sockaddr_storage) ? memory.bytes_at(address, size) : errno_of(EINVAL);
}

int sending_flags(const Notice& notice) {
  if (notice.number == SYS_write || notice.number == SYS_writev) return 0;
  return notice.int_at(notice.number == SYS_sendmsg ? 2 : 3);
}

// Another thread could take a number just before it is given. It takes the lowest that is free, though.
std::optional<int> free_datagram_descriptor(pid_t thread) {
  const auto is_free = [&](int number) { return !link_status_of(descriptor_link(thread, number)); };
  if (!is_free(first_datagram_descriptor)) return std::nullopt;
  for (int number = first_datagram_descriptor + datagram_descriptors - 1; number > first_datagram_descriptor;
       --number) {
    if (is_free(number)) return number;
  }
  return std::nullopt;
}

}  // namespace

Answer Datagrams::hand_over(const Notice& notice, ino_t inode, Answer answer) {
  // UDP says that it is not connected, and is shut all the same.
  if (shutdown(answer.file.get(), SHUT_WR) != 0 && errno != ENOTCONN) return Answer::of(errno);
  // A send that fails still binds the socket, to every address.
  if (socket_option(answer.file, SO_DOMAIN) != AF_UNIX)
    set_socket_option(answer.file, SO_BINDTOIFINDEX, loopback_interface);
  std::erase_if(senders_, [&](const auto& sender) { return kept_.find(sender.first) == nullptr; });
  senders_.try_emplace(inode);
  const auto wanted = free_datagram_descriptor(notice.thread);
  const auto number =
      wanted ? listener_.add_descriptor(notice, answer.file, answer.closes_on_exec, wanted) : errno_of(EBADF);
  return number ? Answer::returning(*number) : std::move(answer);
}

OrErrno<IpEndpoint> Datagrams::bound_endpoint(const CallersSocket& socket) {
  auto local = local_endpoint(socket.copy);
  if (local && local->port == 0) {
    const Address any = socket.family == AF_INET ? ipv4_mapped : Address{};
    if (const int error = loopback_.bind(socket.copy, {any, 0}); error != 0) return errno_of(error);
    local = local_endpoint(socket.copy);
    if (local) names_[socket.inode].local = ip_address({any, local->port}, socket.family);
  }
  return local ? OrErrno<IpEndpoint>(*local) : errno_of(EINVAL);
}

int Datagrams::connect(const Performer& performer, pid_t thread, const CallersSocket& socket,
                       std::string_view address) {
  if (family_of_address(address) == AF_UNSPEC) {
    names_[socket.inode].peer.clear();
    return 0;
  }
  if (socket.family == AF_UNIX) {
    const auto way = way_to(performer, thread, address);
    const int error = way ? connect_address(datagram_socket(AF_UNIX), way->address) : way.error();
    if (error == 0) names_[socket.inode].peer = address;
    return error;
  }
  const auto asked = parse_endpoint(address);
  if (!asked || (socket.family == AF_INET && asked->family() != AF_INET)) return EAFNOSUPPORT;
  const IpEndpoint target = reached_by(*asked);
  if (!is_loopback(target.address) && target.port != name_server_port) return ENETUNREACH;
  const auto local = bound_endpoint(socket);
  if (!local) return local.error();
  names_[socket.inode] = {ip_address(loopback_endpoint(target.family(), local->port), socket.family),
                          ip_address(target, socket.family)};
  return 0;
}

// Of several messages only the first is taken, which the caller must expect.
OrErrno<Datagrams::Message> Datagrams::read_message(const Notice& notice) const {
  const CallersMemory memory(listener_, notice);
  const auto& arguments = notice.arguments;
  OrErrno<std::string> address = "";
  OrErrno<std::string> bytes = errno_of(EMSGSIZE);
  if (notice.number == SYS_sendmsg || notice.number == SYS_sendmmsg) {
    const auto head = memory.value_at<msghdr>(arguments[1]);
    if (!head) return errno_of(head.error());
    address = address_at(memory, std::bit_cast<std::uint64_t>(head->msg_name), head->msg_namelen);
    bytes = gathered(memory, std::bit_cast<std::uint64_t>(head->msg_iov), head->msg_iovlen);
    // Descriptors would be lost. What else can be attached only tunes the sending.
    if (head->msg_controllen >= sizeof(cmsghdr)) {
      using Kind = std::array<int, 2>;
      const auto at = std::bit_cast<std::uint64_t>(head->msg_control) + offsetof(cmsghdr, cmsg_level);
      if (memory.value_at<Kind>(at) == Kind{SOL_SOCKET, SCM_RIGHTS}) return errno_of(EOPNOTSUPP);
    }
  } else if (notice.number == SYS_writev) {
    bytes = gathered(memory, arguments[1], arguments[2]);
  } else {
    if (notice.number == SYS_sendto)
      address = address_at(memory, arguments[4], static_cast<socklen_t>(arguments[5]));
    if (arguments[2] <= largest_datagram) bytes = memory.bytes_at(arguments[1], arguments[2]);
  }
  if (!address || !bytes) return errno_of(address ? bytes.error() : address.error());
  return Message{std::move(*address), std::move(*bytes)};
}

Answer Datagrams::send(const Notice& notice, const Performer& performer) {
  const auto socket = senders_.empty() ? errno_of(ENOTSOCK) : kept_.of(notice);
  if (!socket || !socket->copy || !senders_.contains(socket->inode)) return Answer::to_kernel();
  if (notice.number == SYS_sendmmsg && static_cast<unsigned>(notice.arguments[2]) == 0) return Answer::of(0);
  auto message = read_message(notice);
  if (!message) return Answer::of(message.error());
  const std::string peer = names_[socket->inode].peer;
  if (message->address.empty()) message->address = peer;
  if (message->address.empty()) return Answer::of(socket->family == AF_UNIX ? ENOTCONN : EDESTADDRREQ);
  int error = socket->family == AF_UNIX ? send_by_name(performer, notice.thread, *socket, *message)
                                        : send_by_udp(*socket, *message, !peer.empty());
  if (error == EAGAIN && (sending_flags(notice) & MSG_DONTWAIT) == 0 && is_blocking(socket->copy))
    return Answer::later();
  const auto size = static_cast<unsigned>(message->bytes.size());
  if (error == 0 && notice.number == SYS_sendmmsg)
    error =
        CallersMemory(listener_, notice).put_value(notice.arguments[1] + offsetof(mmsghdr, msg_len), size);
  return error != 0 ? Answer::of(error) : Answer::returning(notice.number == SYS_sendmmsg ? 1 : size);
}

// Only a socket that the broker holds is sure to be still there when the datagram arrives. Else a server of
// the host's at the wildcard address would get it.
std::optional<IpEndpoint> Datagrams::receiver_for(const IpEndpoint& target) {
  const OwnLoopback& own = loopback_.own;
  const auto wanted = own.real(target.address);
  // What a socket at ::1 sends seems to come from 127.0.0.1, and so the answer goes there.
  const auto also = target == loopback_endpoint(AF_INET, target.port)
                        ? own.real(loopback_endpoint(AF_INET6, 0).address)
                        : std::nullopt;
  std::optional<IpEndpoint> found;
  for (const auto& [inode, sender] : senders_) {
    const Fd* socket = kept_.find(inode);
    const auto local = socket != nullptr ? local_endpoint(*socket) : std::nullopt;
    if (!wanted || !local || local->port != target.port) continue;
    const bool takes = own.covers(local->address, *wanted) || (also && own.covers(local->address, *also));
    if (local->address == *wanted || (!found && takes)) found = local;
  }
  return found;
}

int Datagrams::send_by_udp(const CallersSocket& socket, const Message& message, bool is_connected) {
  const auto asked = parse_endpoint(message.address);
  if (!asked || asked->port == 0) return EINVAL;
  const IpEndpoint target = reached_by(*asked);
  const auto receiver = receiver_for(target);
  if (!receiver && target.port == name_server_port) {
    connector_.note_question(message.bytes);
    return ECONNREFUSED;
  }
  if (!is_loopback(target.address)) return ENETUNREACH;
  const auto local = bound_endpoint(socket);
  if (!local) return local.error();
  if (!receiver) return is_connected ? ECONNREFUSED : 0;
  const Fd sender = datagram_socket(AF_INET);
  if (!sender) return errno;
  set_socket_option(sender, SO_REUSEADDR, 1);
  if (const int error = bind_to(sender, {loopback_.own.spare(), local->port}); error != 0) return error;
  const Address shown = loopback_.own.shown_when_connected(local->address);
  const Address source = is_ipv4(shown) ? shown : loopback_endpoint(AF_INET, 0).address;
  return send_from(sender, source, ip_address(*receiver, AF_INET), message.bytes);
}

std::string Datagrams::reply_address(ino_t inode) const {
  return loopback_.own.abstract_address("from", std::to_string(inode));
}

OrErrno<NamedSockets::Way> Datagrams::way_to(const Performer& performer, pid_t thread,
                                             std::string_view address) const {
  for (const auto& [inode, sender] : senders_) {
    const auto* names = sender && address == reply_address(inode) ? names_.find(inode) : nullptr;
    if (names != nullptr) return named_.way_to(performer, thread, names->local);
  }
  return named_.way_to(performer, thread, address);
}

int Datagrams::send_by_name(const Performer& performer, pid_t thread, const CallersSocket& socket,
                            const Message& message) {
  const auto way = way_to(performer, thread, message.address);
  if (!way) return way.error();
  Fd unnamed;
  const bool has_name = !names_[socket.inode].local.empty();
  Fd& sender = has_name ? senders_.at(socket.inode) : unnamed;
  if (!sender) {
    sender = datagram_socket(AF_UNIX);
    if (!sender) return errno;
    if (has_name) std::ignore = bind_address(sender, reply_address(socket.inode));
  }
  return send_to(sender, way->address, message.bytes);
}

}  // namespace opkit::broker
