#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "sandbox/linux/bare/handover.hpp"

namespace opkit::bare {

void enter_own_network(Blueprint& plan) {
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
  if (plan.proxy_port != 0) {
    const sockaddr_in address{
        AF_INET, __builtin_bswap16(plan.proxy_port), {__builtin_bswap32(INADDR_LOOPBACK)}, {}};
    need(sys(SYS_bind, socket, &address, sizeof address));
    need(sys(SYS_listen, socket, SOMAXCONN));
    must(plan, Stage::restrictions, "handing over the network",
         send_with(plan.gate, static_cast<char>(Handed::proxy_listener), {{socket}, 1}));
  }
  sys(SYS_close, socket);
}

}  // namespace opkit::bare
