#include "sandbox/proxy/socket_files.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>

namespace opkit {
namespace {

// No server notices this: a datagram socket connects without a word, and fails at a socket of another type.
int probe_error(std::string_view address) { return connect_address(datagram_socket(AF_UNIX), address); }

}  // namespace

std::string SocketFiles::address_of(const Fd& file) {
  return unix_address(fmt::format("/proc/self/fd/{}", file.get()));
}

std::string SocketFiles::mark_of(const Fd& file) const {
  FileStatus status{};
  fstat(file.get(), &status);
  return own_.abstract_address("file", fmt::format("{} {}", status.st_dev, status.st_ino));
}

int SocketFiles::claim(Fd file) {
  claimed_.remove_if([](const Claimed& own) { return probe_error(address_of(own.file)) == ECONNREFUSED; });
  std::string name = mark_of(file);
  Fd mark = datagram_socket(AF_UNIX);
  const int error = mark ? bind_address(mark, name) : errno;
  if (error == 0) claimed_.push_back({std::move(file), std::move(mark), std::move(name)});
  return error;
}

SocketFiles::Server SocketFiles::server_of(const Fd& file) const {
  const std::string mark = mark_of(file);
  if (std::ranges::count(claimed_, mark, &Claimed::name) > 0) return Server::this_call;
  if (probe_error(mark) == 0) return Server::other_call;
  return probe_error(address_of(file)) == ECONNREFUSED ? Server::gone : Server::host;
}

}  // namespace opkit
