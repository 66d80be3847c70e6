#include "sandbox/os/networks.hpp"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/nsfs.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>
#include <mutex>
#include <utility>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "sandbox/linux/bare/foreign_socket.hpp"
#include "sandbox/linux/bare/system_call.hpp"
#include "sandbox/linux/landlock_rights.hpp"

namespace opkit {
namespace {

ListeningSocket listening_socket_in(const inet_diag_msg& message) {
  ListeningSocket socket{
      {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}, message.idiag_inode, ntohs(message.id.idiag_sport)};
  const std::size_t size = message.idiag_family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr);
  std::memcpy(&socket.address.at(socket.address.size() - size), &message.id.idiag_src, size);
  return socket;
}

// As `ss` does. Reading /proc/net/tcp walks every connection's slot, which takes milliseconds.
// False where the kernel cannot be asked.
bool ask_for_sockets(const Fd& kernel, std::uint8_t family, std::uint32_t states, std::uint16_t port,
                     std::vector<ListeningSocket>& found) {
  struct Question {
    nlmsghdr head;
    inet_diag_req_v2 body;
  };
  const Question question{{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
                          {.sdiag_family = family,
                           .sdiag_protocol = IPPROTO_TCP,
                           .idiag_states = states,
                           .id = {.idiag_sport = htons(port)}}};
  if (write(kernel.get(), &question, sizeof question) < 0) return false;
  bool is_answered = true;
  std::array<char, 8 * kib> buffer{};
  // The kernel makes each part as the last is read, so there is never one to wait for.
  for (ssize_t count = 0; (count = read(kernel.get(), buffer.data(), buffer.size())) > 0;) {
    nlmsghdr head{};
    inet_diag_msg message{};
    int error = 0;
    std::memcpy(&head, buffer.data(), sizeof head);
    std::memcpy(&error, &buffer.at(sizeof head), sizeof error);
    if (head.nlmsg_type != SOCK_DIAG_BY_FAMILY && error != 0) is_answered = false;
    for (std::size_t at = 0; std::cmp_less_equal(at + sizeof head + sizeof message, count);
         at += NLMSG_ALIGN(head.nlmsg_len)) {
      std::memcpy(&head, &buffer.at(at), sizeof head);
      std::memcpy(&message, &buffer.at(at + sizeof head), sizeof message);
      if (head.nlmsg_type == SOCK_DIAG_BY_FAMILY) found.push_back(listening_socket_in(message));
    }
  }
  return is_answered;
}

template <class Number>
Number hexadecimal_number(std::string_view digits) {
  constexpr int base = 16;
  Number number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  return number;
}

// An address is written as words in the processor's own order.
void read_socket_table(const std::string& path, std::uint32_t states, std::uint16_t port,
                       std::vector<ListeningSocket>& found) {
  enum Field : std::uint8_t { local = 1, state = 3, inode = 9 };
  constexpr std::size_t word_digits = 8;
  const std::string table = read_file(path, 64 * mib).value_or("");
  for (const auto line : split(table, '\n')) {
    const auto fields = split(line, ' ');
    const auto parts = fields.size() > inode ? split(fields[local], ':') : decltype(split(line, ':'))();
    if (parts.size() != 2 || ((states >> hexadecimal_number<unsigned>(fields[state])) & 1U) == 0) continue;
    ListeningSocket socket{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF},
                           parse_number<ino_t>(fields[inode]).value_or(0),
                           hexadecimal_number<std::uint16_t>(parts[1])};
    for (std::size_t at = 0; at < parts[0].size(); at += word_digits) {
      const auto word = hexadecimal_number<std::uint32_t>(parts[0].substr(at, word_digits));
      std::memcpy(&socket.address.at(socket.address.size() - ((parts[0].size() - at) / 2)), &word,
                  sizeof word);
    }
    if (port == 0 || socket.port == port) found.push_back(socket);
  }
}

constexpr int most_hops = 255;

// Before Linux 6.9 only a process has such a handle, and its threads share its descriptors.
Fd handle_of_thread(pid_t thread) {
  constexpr int thread_flag = O_EXCL;
  if (Fd handle(static_cast<int>(syscall(SYS_pidfd_open, thread, thread_flag))); handle) return handle;
  const std::string status = read_file(fmt::format("/proc/{}/status", thread), mib).value_or("");
  for (const auto line : split(status, '\n')) {
    constexpr std::string_view label = "Tgid:\t";
    if (line.starts_with(label)) thread = parse_number<pid_t>(line.substr(label.size())).value_or(thread);
  }
  return Fd(static_cast<int>(syscall(SYS_pidfd_open, thread, 0)));
}

}  // namespace

std::vector<ListeningSocket> sockets_listening_near(pid_t process) {
  std::vector<ListeningSocket> found;
  for (const char* table : {"tcp", "tcp6"})
    read_socket_table(fmt::format("/proc/{}/net/{}", process, table), 1U << TCP_LISTEN, 0, found);
  return found;
}

ListeningSockets ListeningSockets::of_this_process() {
  return ListeningSockets(
      Fd(socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)), true);
}

std::vector<ListeningSocket> ListeningSockets::find(int family, std::uint32_t states,
                                                    std::uint16_t port) const {
  static std::mutex asking;  // Else one thread would read another's answer.
  const std::scoped_lock lock(asking);
  std::vector<ListeningSocket> found;
  if (!ask_for_sockets(kernel_, static_cast<std::uint8_t>(family), states, port, found) && is_own_)
    read_socket_table(family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6", states, port, found);
  return found;
}

std::vector<ListeningSocket> ListeningSockets::at(std::uint16_t port) const {
  auto found = find(AF_INET, 1U << TCP_LISTEN, port);
  std::ranges::copy(find(AF_INET6, 1U << TCP_LISTEN, port), std::back_inserter(found));
  return found;
}

std::optional<ListeningSocket> ListeningSockets::with_inode(ino_t inode, int family) const {
  constexpr std::uint32_t states = ((2U << TCP_CLOSING) - 1) & ~(1U << TCP_TIME_WAIT);
  const auto all = find(family, states, 0);
  const auto found = std::ranges::find(all, inode, &ListeningSocket::inode);
  return found != all.end() ? std::optional(*found) : std::nullopt;
}

std::optional<SandboxNetwork> SandboxNetwork::of(pid_t process) {
  SandboxNetwork network;
  network.network_ = Fd::open(fmt::format("/proc/{}/ns/net", process), O_RDONLY);
  if (network.network_) network.owner_.reset(ioctl(network.network_.get(), NS_GET_USERNS));
  Fd kernel = network.owner_ ? network.make_socket(AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG) : Fd();
  if (!kernel) return std::nullopt;
  network.listening_ = ListeningSockets(std::move(kernel));
  return network;
}

Fd SandboxNetwork::make_socket(int family, int type, int protocol) const {
  bare::SocketOrder order{owner_.get(), network_.get(), family, type | SOCK_NONBLOCK | SOCK_CLOEXEC,
                          protocol,     -EINTR};
  alignas(16) std::array<char, 8 * kib> stack;  // NOLINT(*-member-init): a stack
  // The process would run this one's signal handlers.
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int maker =
      __clone(bare::make_foreign_socket, stack.end(), CLONE_VM | CLONE_FILES | CLONE_VFORK, &order);
  if (maker < 0) order.result = -errno;
  if (maker > 0) waitpid(maker, nullptr, __WALL);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (order.result >= 0) return Fd(order.result);
  errno = -order.result;
  return {};
}

Fd copy_descriptor_of(pid_t thread, int descriptor) {
  const Fd handle = handle_of_thread(thread);
  return Fd(handle ? static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), descriptor, 0)) : -1);
}

// A packet filter would do too, but new kernels keep those on TCP sockets for administrators.
int demand_most_hops(const Fd& socket, bool demands) {
  const int least = demands ? most_hops : 0;
  setsockopt(socket.get(), IPPROTO_IPV6, IPV6_MINHOPCOUNT, &least, sizeof least);
  return setsockopt(socket.get(), IPPROTO_IP, IP_MINTTL, &least, sizeof least) == 0 ? 0 : errno;
}

void send_with_most_hops(const Fd& socket) {
  setsockopt(socket.get(), IPPROTO_IP, IP_TTL, &most_hops, sizeof most_hops);
}

bool landlock_guards_sockets(int abi) { return abi >= landlock::abi_with_sockets; }

TcpState tcp_state(const Fd& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return TcpState::none;
  switch (info.tcpi_state) {
    case TCP_CLOSE: return TcpState::idle;
    case TCP_SYN_SENT: return TcpState::connecting;
    case TCP_LISTEN: return TcpState::listening;
    default: return TcpState::connected;
  }
}

int tcp_family_behind(const std::string& link) {
  std::array<char, 32> name{};
  getxattr(link.c_str(), "system.sockprotoname", name.data(), name.size() - 1);
  const std::string_view protocol(name.data());
  if (protocol == "TCP") return AF_INET;
  return protocol == "TCPv6" ? AF_INET6 : -1;
}

}  // namespace opkit
