#include "sandbox/os/folder_watch.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/base/paths.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

bool is_on_local_disk(const std::string& folder) {
  constexpr std::uint32_t zfs = 0x2FC12FC1;
  constexpr auto local =
      std::to_array<std::uint32_t>({EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                    TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC, zfs});
  struct statfs disk{};
  return statfs(folder.c_str(), &disk) == 0 &&
         std::ranges::count(local, static_cast<std::uint32_t>(disk.f_type)) > 0;
}

FolderWatch::Change change_of(const inotify_event& event) {
  if ((event.mask & (IN_CREATE | IN_MOVED_TO)) != 0) return FolderWatch::Change::appeared;
  if ((event.mask & (IN_DELETE | IN_MOVED_FROM)) != 0) return FolderWatch::Change::went;
  return FolderWatch::Change::status;
}

}  // namespace

FolderWatch::FolderWatch(Scope scope)
    : scope_(scope),
      events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      mounts_(scope == Scope::visibility ? Fd::open("/proc/self/mounts", O_RDONLY) : Fd()) {}

std::string FolderWatch::limit_hint() {
  return "raise fs.inotify.max_user_watches and fs.inotify.max_user_instances";
}

FolderWatch::Added FolderWatch::add(const std::string& folder) {
  constexpr std::uint32_t entries = IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_DONT_FOLLOW;
  const bool sees_all = scope_ == Scope::visibility;
  const int watch =
      inotify_add_watch(events_.get(), folder.c_str(), sees_all ? entries | IN_ATTRIB : entries);
  if (watch < 0) return errno == ENOENT ? Added::missing : Added::refused;
  if (sees_all && (!mounts_ || !is_on_local_disk(folder))) return Added::refused;
  return folders_.insert_or_assign(watch, folder).second ? Added::now : Added::earlier;
}

Result<std::vector<FolderWatch::Event>> FolderWatch::take(int milliseconds) {
  std::array<pollfd, 2> ready{{{events_.get(), POLLIN, 0}, {mounts_.get(), POLLPRI, 0}}};
  const bool has_polled = poll(ready.data(), ready.size(), milliseconds) >= 0;
  std::vector<Event> events;
  if (!events_) return events;
  bool overflowed = false;
  alignas(inotify_event) std::array<char, 16 * kib> bytes{};
  for (ssize_t size = 0; (size = read(events_.get(), bytes.data(), bytes.size())) > 0;) {
    for (std::size_t at = 0; at < static_cast<std::size_t>(size);) {
      const auto* event = reinterpret_cast<const inotify_event*>(&bytes.at(at));
      at += sizeof(inotify_event) + event->len;
      overflowed = overflowed || (event->mask & IN_Q_OVERFLOW) != 0;
      const auto folder = folders_.find(event->wd);
      if (folder == folders_.end()) continue;
      if (event->len > 0) {
        events.push_back({join_path(folder->second, static_cast<const char*>(event->name)),
                          (event->mask & IN_ISDIR) != 0, change_of(*event), event->cookie});
      } else if (scope_ == Scope::visibility) {
        events.push_back({folder->second, true, Change::status});
      }
      if ((event->mask & IN_IGNORED) != 0) folders_.erase(folder);
    }
  }
  if (errno != EAGAIN) return fail(Outcome::unavailable, error_text(errno));
  if (overflowed) return fail(Outcome::unavailable, "too many changed at once");
  if (mounts_ && (!has_polled || ready[1].revents != 0))
    return fail(Outcome::unavailable, "the mounts may have changed");
  return events;
}

void FolderWatch::follow_rename(const std::string& from, const std::string& to) {
  for (auto& [watch, folder] : folders_) {
    if (is_within(folder, from)) folder.replace(0, from.size(), to);
  }
}

}  // namespace opkit
