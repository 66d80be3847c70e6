#include "sandbox/linux/bare/foreign_socket.hpp"

#include <sched.h>

#include "sandbox/linux/bare/system_call.hpp"

namespace opkit::bare {

int make_foreign_socket(void* socket_order) {
  SocketOrder& order = *static_cast<SocketOrder*>(socket_order);
  int result = sys(SYS_setns, order.owner, CLONE_NEWUSER);
  if (result == 0) result = sys(SYS_setns, order.network, CLONE_NEWNET);
  order.result = result == 0 ? sys(SYS_socket, order.family, order.type, order.protocol) : result;
  return 0;
}

}  // namespace opkit::bare
