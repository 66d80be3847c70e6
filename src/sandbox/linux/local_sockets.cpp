#include "sandbox/os/local_sockets.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/base/text.hpp"

namespace opkit {
namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

template <class Address>
Fd attached_socket(int family, const Address& address, Attach attach) {
  Fd fd(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (fd && attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) fd.reset();
  return fd;
}

Fd socket_for(const std::string& address, Attach attach) {
  if (const auto port = parse_number<std::uint16_t>(address))
    return attached_socket(AF_INET, sockaddr_in{AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}, {}}, attach);
  sockaddr_un named{AF_UNIX, {}};
  address.copy(&named.sun_path[0], sizeof named.sun_path - 1);
  if (address.starts_with('@')) named.sun_path[0] = '\0';
  return attached_socket(AF_UNIX, named, attach);
}

}  // namespace

Fd listen_at(const std::string& address) {
  Fd fd = socket_for(address, bind);
  if (fd && listen(fd.get(), SOMAXCONN) != 0) fd.reset();
  return fd;
}

Fd connect_to(const std::string& address) { return socket_for(address, connect); }

std::string port_of(const Fd& listener) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return std::to_string(ntohs(address.sin_port));
}

}  // namespace opkit
