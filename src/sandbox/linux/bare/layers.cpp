#include <linux/mount.h>

#include "sandbox/linux/bare/system_call.hpp"

namespace opkit::bare {
namespace {

int set_read_only(const char* path, bool is_read_only) {
  const std::uint64_t flag = MOUNT_ATTR_RDONLY;
  const mount_attr change{is_read_only ? flag : 0, is_read_only ? 0 : flag, 0, 0};
  return sys(SYS_mount_setattr, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &change, sizeof change);
}

}  // namespace

// The old tree is read-only by now, and stays so wherever a step fails. An overlay keeps its own writable
// copy of the mount that holds its upper folder.
void mount_layers(Blueprint& plan) {
  const char* top = plan.layers_top;
  if (plan.layers.count == 0 || sys(SYS_mount, top, top, 0, MS_BIND | MS_REC, 0) < 0 ||
      set_read_only(top, false) < 0)
    return;
  for (std::size_t i = 0; i < plan.layers.count; ++i) {
    const LayerMount& layer = plan.layers.items[i];
    if (sys(SYS_mount, "overlay", layer.path, "overlay", MS_NOSUID | MS_NODEV, layer.options) < 0 &&
        layer.instead != nullptr)
      sys(SYS_mount, layer.instead, layer.path, 0, MS_BIND, 0);
  }
  must(plan, Stage::view, top, set_read_only(top, true));
}

}  // namespace opkit::bare
