#include "sandbox/os/networks.hpp"

#include <fcntl.h>
#include <linux/filter.h>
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
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <mutex>
#include <utility>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "sandbox/linux/bare/foreign_socket.hpp"
#include "sandbox/linux/bare/system_call.hpp"

namespace opkit {
namespace {

ListeningSocket listening_socket_in(const inet_diag_msg& message) {
  ListeningSocket socket{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}, message.idiag_inode};
  const std::size_t size = message.idiag_family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr);
  std::memcpy(&socket.address.at(socket.address.size() - size), &message.id.idiag_src, size);
  return socket;
}

// As `ss` does. Reading /proc/net/tcp walks every connection's slot, which takes milliseconds.
void ask_for_listening_sockets(const Fd& kernel, std::uint8_t family, std::uint16_t port,
                               std::vector<ListeningSocket>& found) {
  struct Question {
    nlmsghdr head;
    inet_diag_req_v2 body;
  };
  const Question question{{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
                          {.sdiag_family = family,
                           .sdiag_protocol = IPPROTO_TCP,
                           .idiag_states = 1U << TCP_LISTEN,
                           .id = {.idiag_sport = htons(port)}}};
  if (write(kernel.get(), &question, sizeof question) < 0) return;
  std::array<char, 8 * kib> buffer{};
  // The kernel makes each part as the last is read, so there is never one to wait for.
  for (ssize_t count = 0; (count = read(kernel.get(), buffer.data(), buffer.size())) > 0;) {
    nlmsghdr head{};
    inet_diag_msg message{};
    for (std::size_t at = 0; std::cmp_less_equal(at + sizeof head + sizeof message, count);
         at += NLMSG_ALIGN(head.nlmsg_len)) {
      std::memcpy(&head, &buffer.at(at), sizeof head);
      std::memcpy(&message, &buffer.at(at + sizeof head), sizeof message);
      if (head.nlmsg_type == SOCK_DIAG_BY_FAMILY) found.push_back(listening_socket_in(message));
    }
  }
}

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

ListeningSockets ListeningSockets::of_this_process() {
  return ListeningSockets(
      Fd(socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)));
}

std::vector<ListeningSocket> ListeningSockets::at(std::uint16_t port) const {
  static std::mutex asking;  // Else one thread would read another's answer.
  const std::scoped_lock lock(asking);
  std::vector<ListeningSocket> found;
  for (const std::uint8_t family : std::array<std::uint8_t, 2>{AF_INET, AF_INET6})
    ask_for_listening_sockets(kernel_, family, port, found);
  return found;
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

int ignore_clients(const Fd& listener, bool ignores) {
  sock_filter drop_all{BPF_RET | BPF_K, 0, 0, 0};
  const sock_fprog program{1, &drop_all};
  const int option = ignores ? SO_ATTACH_FILTER : SO_DETACH_FILTER;
  return setsockopt(listener.get(), SOL_SOCKET, option, &program, sizeof program) == 0 ? 0 : errno;
}

bool is_idle_tcp_socket(const Fd& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state == TCP_CLOSE;
}

}  // namespace opkit
