#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "os/linux/bare/system_call.hpp"

// NOLINTBEGIN(*-avoid-c-arrays): std::array's members would be library code
namespace opkit::bare {
namespace {

void send_descriptor(Blueprint& plan, int fd) {
  struct {
    alignas(cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
  } control{};
  char byte = 0;
  iovec data{&byte, 1};
  const msghdr message{nullptr, 0, &data, 1, &control, sizeof control, 0};
  auto* header = reinterpret_cast<cmsghdr*>(&control);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  *reinterpret_cast<int*>(CMSG_DATA(header)) = fd;
  must(plan, Stage::restrictions, "handing over the network",
       sys(SYS_sendmsg, plan.gate, &message, MSG_NOSIGNAL));
}

void make_network(Blueprint& plan) {
  const auto need = [&](int result) {
    return must(plan, Stage::namespaces, "making a private network", result);
  };
  need(sys(SYS_unshare, CLONE_NEWNET));
  const int socket = need(sys(SYS_socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ifreq loopback{};
  loopback.ifr_name[0] = 'l';
  loopback.ifr_name[1] = 'o';
  loopback.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  need(sys(SYS_ioctl, socket, SIOCSIFFLAGS, &loopback));
  if (plan.proxy_port == 0) return;
  const sockaddr_in address{
      AF_INET, __builtin_bswap16(plan.proxy_port), {__builtin_bswap32(INADDR_LOOPBACK)}, {}};
  need(sys(SYS_bind, socket, &address, sizeof address));
  need(sys(SYS_listen, socket, SOMAXCONN));
  send_descriptor(plan, socket);
}

// Whether the number after `label` in a file of /proc is 0.
bool counts_nothing(const char* path, const char* label) {
  char text[2048];
  const int file = sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  const int size = sys(SYS_read, file, text, sizeof text);
  sys(SYS_close, file);
  for (int start = 0; start < size; ++start) {
    int at = start;
    while (at < size && label[at - start] != '\0' && text[at] == label[at - start]) ++at;
    if (label[at - start] != '\0') continue;
    while (at < size && text[at] == ' ') ++at;
    return at < size && text[at] == '0';
  }
  return false;
}

// Commands cannot configure their network. So one that never carried a packet, and has no socket left,
// is as good as new.
bool enter_unused_network(const Blueprint& plan) {
  return plan.earlier_network >= 0 && sys(SYS_setns, plan.earlier_network, CLONE_NEWNET) == 0 &&
         counts_nothing("/proc/self/net/dev", " lo:") &&
         counts_nothing("/proc/self/net/sockstat", "sockets: used");
}

}  // namespace

void enter_own_network(Blueprint& plan) {
  if (!enter_unused_network(plan)) make_network(plan);
  const int network =
      plan.passes_network_on ? sys(SYS_openat, AT_FDCWD, "/proc/self/ns/net", O_RDONLY | O_CLOEXEC) : -1;
  if (network >= 0) send_descriptor(plan, network);
}

}  // namespace opkit::bare
// NOLINTEND(*-avoid-c-arrays)
