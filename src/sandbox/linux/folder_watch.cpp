#include "sandbox/os/folder_watch.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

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

}  // namespace

FolderWatch::FolderWatch()
    : events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)), mounts_(Fd::open("/proc/self/mounts", O_RDONLY)) {}

FolderWatch::Added FolderWatch::add(const std::string& folder) {
  const int watch =
      inotify_add_watch(events_.get(), folder.c_str(), IN_CREATE | IN_MOVED_TO | IN_ATTRIB | IN_ONLYDIR);
  // One that has just gone is no reason to give up.
  if (watch < 0 && errno == ENOENT) return Added::now;
  if (watch < 0 || !mounts_ || !is_on_local_disk(folder)) return Added::refused;
  return folders_.insert_or_assign(watch, folder).second ? Added::now : Added::earlier;
}

std::optional<Strings> FolderWatch::take_new_files() {
  pollfd mounts{mounts_.get(), POLLPRI, 0};
  bool only_files = poll(&mounts, 1, 0) == 0;
  Strings files;
  alignas(inotify_event) std::array<char, 4 * kib> bytes{};
  for (ssize_t size = 0; (size = read(events_.get(), bytes.data(), bytes.size())) > 0;) {
    for (std::size_t at = 0; at < static_cast<std::size_t>(size);) {
      const auto* event = reinterpret_cast<const inotify_event*>(&bytes.at(at));
      at += sizeof(inotify_event) + event->len;
      if ((event->mask & IN_IGNORED) != 0) folders_.erase(event->wd);
      const auto folder = folders_.find(event->wd);
      if (folder == folders_.end() || (event->mask & IN_ISDIR) != 0) {
        only_files = false;
      } else if ((event->mask & (IN_CREATE | IN_MOVED_TO)) != 0) {
        files.push_back(join_path(folder->second, static_cast<const char*>(event->name)));
      }
    }
  }
  only_files = only_files && errno == EAGAIN;  // After any other error, events may be waiting.
  return only_files ? std::optional(std::move(files)) : std::nullopt;
}

}  // namespace opkit
