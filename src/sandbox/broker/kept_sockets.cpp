#include "sandbox/broker/kept_sockets.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "sandbox/broker/caller.hpp"
#include "sandbox/linux/usage.hpp"
#include "sandbox/os/networks.hpp"
#include "sandbox/proxy/endpoint.hpp"

namespace opkit::broker {
namespace {

Fd another_descriptor(const Fd& socket) { return Fd(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0)); }

// The text is enough, and never waits for another file's disk.
OrErrno<ino_t> socket_behind(const std::string& link) {
  constexpr std::string_view label = "socket:[";
  const auto text = link_text(AT_FDCWD, link.c_str());
  if (!text) return errno_of(text.error() == ENOENT ? EBADF : text.error());
  if (!text->starts_with(label)) return errno_of(ENOTSOCK);
  return parse_number<ino_t>(text->substr(label.size(), text->size() - label.size() - 1)).value_or(0);
}

// The broker must never run out of descriptors.
std::size_t most_kept_sockets() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return descriptors.rlim_cur / 2;
}

}  // namespace

// The kernel checks the right before it looks for the descriptor.
bool KeptSockets::can_copy_from(pid_t thread) {
  can_copy_ = can_copy_ || (!copy_descriptor_of(thread, -1) && errno == EBADF);
  return can_copy_;
}

OrErrno<CallersSocket> KeptSockets::of(const Notice& notice) const {
  const auto descriptor = notice.int_at(0);
  if (descriptor < 0) return errno_of(EBADF);
  CallersSocket socket{.link = descriptor_link(notice.thread, descriptor)};
  const auto inode = socket_behind(socket.link);
  if (!inode) return errno_of(inode.error());
  socket.inode = *inode;
  const Fd* kept = find(socket.inode);
  socket.copy = kept != nullptr ? another_descriptor(*kept) : copy_descriptor_of(notice.thread, descriptor);
  if (!socket.copy && (kept != nullptr || can_copy_)) return errno_of();
  if (!listener_.is_waiting(notice)) return errno_of(ESRCH);
  if (!socket.copy) return socket;
  // Another thread may have put something else under that number.
  if (FileStatus status{}; fstat(socket.copy.get(), &status) != 0 || status.st_ino != socket.inode)
    return errno_of(EBADF);
  socket.family = socket_option(socket.copy, SO_DOMAIN);
  socket.type = socket_option(socket.copy, SO_TYPE);
  return socket;
}

const Fd* KeptSockets::find(ino_t inode) const {
  const auto found = kept_.find(inode);
  return found != kept_.end() ? &found->second.copy : nullptr;
}

OrErrno<ino_t> KeptSockets::keep_new(const Fd& socket) {
  constexpr std::size_t least_between_releases = 64;
  const std::size_t most = most_kept_sockets();
  if (kept_.size() >= std::min(most, (2 * count_after_release_) + least_between_releases)) release_closed();
  if (kept_.size() >= most) return errno_of(EMFILE);
  Fd copy = another_descriptor(socket);
  FileStatus status{};
  if (!copy || fstat(copy.get(), &status) != 0) return errno_of();
  kept_[status.st_ino] = {std::move(copy)};
  return status.st_ino;
}

void KeptSockets::keep(const CallersSocket& socket) {
  if (!kept_.contains(socket.inode)) kept_[socket.inode] = {another_descriptor(socket.copy)};
}

void KeptSockets::watch(const CallersSocket& socket) {
  if (const auto found = kept_.find(socket.inode); found != kept_.end()) found->second.link = socket.link;
}

bool KeptSockets::is_watching() const {
  return std::ranges::any_of(kept_, [](const auto& entry) { return !entry.second.link.empty(); });
}

void KeptSockets::release_closed_if_watched() {
  const auto has_moved = [](const auto& entry) {
    return !entry.second.link.empty() && socket_behind(entry.second.link) != entry.first;
  };
  if (std::ranges::any_of(kept_, has_moved)) release_closed();
}

std::map<ino_t, std::string> KeptSockets::sockets_in_use() const {
  std::map<ino_t, std::string> links;
  for (const pid_t process : members_of({supervisor_})) {
    const std::string folder = fmt::format("/proc/{}/fd/", process);
    for (const auto& entry : readable_entries(folder)) {
      if (const auto inode = socket_behind(folder + entry.name)) links[*inode] = folder + entry.name;
    }
  }
  return links;
}

bool KeptSockets::release_closed() {
  if (kept_.empty()) return false;
  auto in_use = sockets_in_use();
  const auto is_closed = [&](const auto& entry) { return !in_use.contains(entry.first); };
  // A process may have passed its socket to a new child, and gone, while the others were being read.
  if (std::ranges::any_of(kept_, is_closed)) in_use.merge(sockets_in_use());
  const bool has_released = std::erase_if(kept_, is_closed) > 0;
  for (auto& [inode, kept] : kept_) {
    if (!kept.link.empty()) kept.link = in_use.at(inode);
  }
  count_after_release_ = kept_.size();
  return has_released;
}

}  // namespace opkit::broker
