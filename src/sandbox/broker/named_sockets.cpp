#include "sandbox/broker/named_sockets.hpp"

#include <sys/un.h>

#include <algorithm>

#include "core/base/digest.hpp"

namespace opkit::broker {
namespace {

// A path, or an abstract name with its leading zero; empty for neither.
OrErrno<std::string> name_in(std::string_view address) {
  if (address.size() > sizeof(sockaddr_un) || family_of_address(address) != AF_UNIX) return errno_of(EINVAL);
  const auto name = address.substr(offsetof(sockaddr_un, sun_path));
  return std::string(name.starts_with('\0') ? name : name.substr(0, name.find('\0')));
}

}  // namespace

OrErrno<std::string> NamedSockets::bind(Performer& performer, pid_t thread, const Fd& socket,
                                        std::string_view address) {
  constexpr std::size_t automatic_digits = 5;  // As the kernel chooses them.
  constexpr std::size_t most_remembered = 4096;
  auto name = name_in(address);
  if (!name) return name;
  if (name->empty()) *name = '\0' + digest(random_id()).substr(0, automatic_digits);
  const bool is_abstract = name->starts_with('\0');
  int error = 0;
  if (is_abstract) {
    error = bind_address(socket, own_.abstract_address("name", *name));
  } else {
    auto file = performer.bind_socket_file(thread, *name, socket);
    error = file ? files_.claim(std::move(*file)) : file.error();
  }
  if (error != 0) return errno_of(error);
  if (shown_.size() == most_remembered) shown_.clear();
  return shown_[local_address(socket)] = unix_address(is_abstract ? *name : *name + '\0');
}

OrErrno<NamedSockets::Way> NamedSockets::way_to(const Performer& performer, pid_t thread,
                                                std::string_view address) const {
  const auto name = name_in(address);
  if (!name || name->empty()) return errno_of(EINVAL);
  if (name->starts_with('\0')) return Way{own_.abstract_address("name", *name)};
  const auto place = performer.resolver().resolve(thread, {.text = *name}, Links::follow);
  if (!place) return errno_of(place.error().error);
  if (place->nameless) return errno_of(ECONNREFUSED);
  Fd file(openat(place->folder.get(), place->name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  FileStatus status{};
  if (!file || fstat(file.get(), &status) != 0) return errno_of();
  if (!S_ISSOCK(status.st_mode)) return errno_of(ECONNREFUSED);
  const auto server = files_.server_of(file);
  // By this error a server knows the file that its last run has left.
  if (server == SocketFiles::Server::gone) return errno_of(ECONNREFUSED);
  if (server == SocketFiles::Server::host && std::ranges::count(granted_, place->path) == 0)
    return errno_of(EACCES);
  return Way{SocketFiles::address_of(file), std::move(file)};
}

std::string NamedSockets::shown(const std::string& real) const {
  const auto found = shown_.find(real);
  return found != shown_.end() ? found->second : "";
}

}  // namespace opkit::broker
