#include <linux/stat.h>
#include <sys/statfs.h>

#include "sandbox/linux/bare/system_call.hpp"

// NOLINTBEGIN(*-avoid-c-arrays): std::array's members would be library code
namespace opkit::bare {
namespace {

class Fingerprint {
 public:
  template <class... Numbers>
  void add(Numbers... numbers) {
    (mix(static_cast<std::uint64_t>(numbers)), ...);
  }

  // The file clock is coarse, so the change time alone could miss a change just after the set-up.
  void add_file(const char* path) {
    struct statx file{};
    sys(SYS_statx, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &file);
    add(file.stx_attributes, file.stx_mnt_id, file.stx_ino, file.stx_mode, file.stx_uid, file.stx_gid);
    add(file.stx_ctime.tv_sec, file.stx_ctime.tv_nsec, file.stx_mtime.tv_sec);
  }

  std::uint64_t value = 0;

 private:
  void mix(std::uint64_t number) {
    value = (value ^ number) * 0x9E3779B97F4A7C15;
    value ^= value >> 29;
  }
};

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

}  // namespace

// Commands cannot configure their network, so these two counts tell all.
bool is_network_unused() {
  return counts_nothing("/proc/self/net/dev", " lo:") &&
         counts_nothing("/proc/self/net/sockstat", "sockets: used");
}

std::uint64_t fingerprint_of_scratch(const Blueprint& plan) {
  struct statfs space{};
  sys(SYS_fstatfs, plan.root, &space);
  Fingerprint print;
  print.add(space.f_ffree, space.f_bfree);
  for (std::size_t i = 0; i < plan.nodes.count; ++i) {
    if (plan.nodes.items[i].changeable) print.add_file(plan.nodes.items[i].path);
  }
  print.add_file("/dev/pts");
  print.add_file("/dev/pts/ptmx");
  return print.value;
}

bool are_mounts_in_place(const Blueprint& plan) {
  for (std::size_t i = 0; i < plan.mounts.count; ++i) {
    const Mount& mount = plan.mounts.items[i];
    struct statx now{};
    if (mount.on_host_file) sys(SYS_statx, AT_FDCWD, mount.path, AT_SYMLINK_NOFOLLOW, 0, &now);
    if (mount.on_host_file && (now.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) return false;
  }
  return true;
}

}  // namespace opkit::bare
// NOLINTEND(*-avoid-c-arrays)
