#include "sandbox/broker/shared_sockets.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include "sandbox/os/networks.hpp"

namespace opkit::broker {

// The socket itself says which file it has. By its path, a command could claim a socket of the host's.
void SharedSockets::note_server(const Notice& notice, const Request& request) {
  constexpr unsigned long open_own_file = SIOCPROTOPRIVATE;  // SIOCUNIXFILE
  const Fd socket = copy_descriptor_of(request.thread, request.path.folder);
  if (!socket || !listener_.is_waiting(notice) || socket_option(socket, SO_DOMAIN) != AF_UNIX) return;
  if (Fd file(ioctl(socket.get(), open_own_file)); file) files_.claim(std::move(file));
}

std::optional<Answer> SharedSockets::connect(const Notice& notice, const Request& request,
                                             const Resolver& resolver) {
  if (!landlock_guards_them_) return std::nullopt;
  const auto name = std::string_view(request.value).substr(offsetof(sockaddr_un, sun_path));
  const auto place =
      resolver.resolve(request.thread, {.text = std::string(name.substr(0, name.find('\0')))}, Links::follow);
  if (!place || !place->is(S_IFSOCK) || place->nameless) return std::nullopt;
  const Fd file(openat(place->folder.get(), place->name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  const auto server = file ? files_.server_of(file) : SocketFiles::Server::host;
  if (server == SocketFiles::Server::gone) return Answer::of(ECONNREFUSED);
  if (server != SocketFiles::Server::other_call) return std::nullopt;
  const Fd socket = copy_descriptor_of(request.thread, request.path.folder);
  if (!socket || !listener_.is_waiting(notice)) return std::nullopt;
  const bool waits = is_blocking(socket);
  const NotBlocking for_now(socket);
  const int error = connect_address(socket, SocketFiles::address_of(file));
  return error == EAGAIN && waits ? Answer::later() : Answer::of(error);
}

}  // namespace opkit::broker
