#include <linux/mount.h>
#include <linux/stat.h>
#include <sched.h>
#include <sys/wait.h>

#include <cerrno>

#include "sandbox/linux/bare/system_call.hpp"

namespace opkit::bare {
namespace {

constexpr int recursive = 0x8000;                // AT_RECURSIVE
constexpr int detach_without_following = 2 | 8;  // MNT_DETACH | UMOUNT_NOFOLLOW

int change_mount(int tree, int flags, std::uint64_t set, std::uint64_t clear) {
  const mount_attr change{set, clear, 0, 0};
  return sys(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | flags, &change, sizeof change);
}

int copy_tree(int folder, const char* path) {
  const int source = open_exactly(folder, path);
  if (source < 0) return source;
  const int tree =
      sys(SYS_open_tree, source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | recursive);
  sys(SYS_close, source);
  return tree;
}

int attach_tree(int tree, int folder, const char* path) {
  const int target = open_exactly(folder, path);
  if (target < 0) return target;
  const int result =
      sys(SYS_move_mount, tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
  sys(SYS_close, target);
  sys(SYS_close, tree);
  return result;
}

// The new root goes on top of the old one, where absolute paths do not reach it until the chroot.
// Leaving the old tree in place spares the wait that unmounting costs.
int make_root(Blueprint& plan) {
  const auto need = [&](int result) { return must(plan, Stage::namespaces, "mounting a tmpfs", result); };
  const int context = need(sys(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC));

  need(sys(SYS_fsconfig, context, FSCONFIG_SET_STRING, "mode", "755", 0));
  need(sys(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, 0, 0, 0));
  const int root = need(sys(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV));
  need(sys(SYS_move_mount, root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH));
  need(sys(SYS_fchdir, root));
  plan.tmpfs = context;
  return root;
}

int make_node(const Node& node) {
  const char* path = node.path + 1;
  if (node.kind == NodeKind::folder) return sys(SYS_mkdirat, AT_FDCWD, path, 0755);
  if (node.kind == NodeKind::link) return sys(SYS_symlinkat, node.text, AT_FDCWD, path);
  std::size_t length = 0;
  while (node.text[length] != '\0') ++length;
  if (length == 0) return sys(SYS_mknodat, AT_FDCWD, path, S_IFREG | 0644, 0);
  const int file = sys(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  if (file < 0) return file;
  const int written = sys(SYS_write, file, node.text, length);
  sys(SYS_close, file);
  return written;
}

// What stands in a hidden file's place. Programs expect a regular file where the folder lists one, and git
// takes one of size 0 for empty without opening it. A write-only attribute of sysfs has a size, and not even
// root can open it for reading. Without sysfs a device has to do.
int open_mask() {
  const int attribute = open_exactly(AT_FDCWD, "/sys/bus/platform/uevent");
  return attribute >= 0 ? attribute : open_exactly(AT_FDCWD, "/dev/null");
}

int copy_mask(Blueprint& plan) {
  if (plan.mask <= 0) plan.mask = open_mask();
  return sys(SYS_open_tree, plan.mask, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
}

int tree_for(const Mount& mount, Blueprint& plan, int host = AT_FDCWD) {
  const int skipped = host == AT_FDCWD ? 0 : 1;
  int tree = -1;
  switch (mount.kind) {
    case MountKind::host:
    case MountKind::lasting:
      tree = copy_tree(host, (mount.kind == MountKind::host ? mount.path : mount.source) + skipped);
      // What the host itself mounts read-only stays so.
      if (mount.writable && change_mount(tree, recursive, 0, MOUNT_ATTR_RDONLY) < 0) {
        change_mount(tree, 0, 0, MOUNT_ATTR_RDONLY);
      }
      return tree;
    case MountKind::stand_in: return copy_tree(host, mount.source + skipped);
    case MountKind::skeleton: tree = copy_tree(plan.root, mount.path + 1); break;
    case MountKind::blocked: tree = copy_mask(plan); break;
    case MountKind::plugged: tree = copy_tree(plan.root, "dev/null"); break;
  }
  if (tree < 0 || mount.writable) return tree;
  const int result = change_mount(tree, 0, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, 0);
  return result < 0 ? result : tree;
}

// A /proc shows the processes around the one that mounts it. A supervisor shares opkit's memory, so where it
// is among them the command must not even see it.
int mount_proc(void* blueprint) {
  Blueprint& plan = *static_cast<Blueprint*>(blueprint);
  went_well(plan, Stage::namespaces, "mounting /proc",
            sys(SYS_mount, "proc", "proc", "proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC,
                plan.joins ? "" : "hidepid=ptraceable"));
  return 0;
}

// Anything else would leave the call's processes unseen by their supervisor.
void mount_proc_from_inside(Blueprint& plan) {
  alignas(16) char stack[2048];  // NOLINT(*-avoid-c-arrays): std::array's members would be library code
  const int helper = __clone(mount_proc, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FS, &plan);
  int status = -1;
  if (helper > 0) sys(SYS_wait4, helper, &status, __WCLONE, 0);
  went_well(plan, Stage::namespaces, "mounting /proc", status == 0 ? 0 : -EAGAIN);
}

}  // namespace

void prepare_view(Blueprint& plan) {
  for (std::size_t i = 0; i < plan.overlays.count; ++i) {
    const OverlayMount& overlay = plan.overlays.items[i];
    must(plan, Stage::overlay, overlay.path,
         sys(SYS_mount, "overlay", overlay.path, "overlay", 0, overlay.options));
  }
  const mount_attr sealed{MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, 0, MS_PRIVATE, 0};
  must(plan, Stage::namespaces, "making mounts read-only",
       sys(SYS_mount_setattr, AT_FDCWD, "/", recursive, &sealed, sizeof sealed));

  plan.root = make_root(plan);
  for (std::size_t i = 0; i < plan.common_nodes.count; ++i) {
    const Node& node = plan.common_nodes.items[i];
    must(plan, Stage::namespaces, node.path, make_node(node));
    if (node.kind != NodeKind::file) continue;
    const int device = copy_tree(AT_FDCWD, node.path);
    must(plan, Stage::namespaces, node.path,
         device < 0 ? device : attach_tree(device, plan.root, node.path + 1));
  }
  if (plan.joins) {
    mount_proc_from_inside(plan);
  } else {
    mount_proc(&plan);
  }
  must(plan, Stage::namespaces, "mounting /proc", plan.failure.stage == Stage::none ? 0 : -EAGAIN);
  must(plan, Stage::namespaces, "mounting /dev/pts",
       sys(SYS_mount, "devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666"));
}

void enter_view(Blueprint& plan) {
  const int root = plan.root;
  must(plan, Stage::view, "/tmp",
       sys(SYS_fsconfig, plan.tmpfs, FSCONFIG_SET_STRING, "size", plan.tmpfs_size, 0));
  must(plan, Stage::view, "/tmp", sys(SYS_fsconfig, plan.tmpfs, FSCONFIG_CMD_RECONFIGURE, 0, 0, 0));
  for (std::size_t i = 0; i < plan.nodes.count; ++i) {
    must(plan, Stage::view, plan.nodes.items[i].path, make_node(plan.nodes.items[i]));
  }
  mount_layers(plan);
  if (plan.shows_later) {
    plan.host = must(plan, Stage::view, "/", open_exactly(AT_FDCWD, "/"));
    plan.skeleton = must(plan, Stage::view, "/", copy_tree(root, "."));
  }
  // The skeleton's folders are copied first, as other mounts may come to cover them.
  for (std::size_t i = 0; i < plan.mounts.count; ++i) {
    Mount& mount = plan.mounts.items[i];
    if (mount.kind == MountKind::skeleton)
      mount.tree = must(plan, Stage::view, mount.path, tree_for(mount, plan));
  }
  for (std::size_t i = 0; i < plan.mounts.count; ++i) {
    const Mount& mount = plan.mounts.items[i];
    const int tree = mount.kind == MountKind::skeleton ? mount.tree : tree_for(mount, plan);
    must(plan, Stage::view, mount.path, tree < 0 ? tree : attach_tree(tree, root, mount.path + 1));
  }
  // A folder that is a mount point anywhere in the namespace cannot be renamed. Pinning it in the old
  // tree adds no boundary to the view, so files still move in and out of it.
  for (std::size_t i = 0; i < plan.pins.count; ++i) {
    const char* path = plan.pins.items[i];
    const int tree = must(plan, Stage::view, path, copy_tree(AT_FDCWD, path));
    must(plan, Stage::view, path, attach_tree(tree, AT_FDCWD, path));
  }
  must(plan, Stage::view, "/", change_mount(root, 0, MOUNT_ATTR_RDONLY, 0));
  must(plan, Stage::namespaces, "changing the root", sys(SYS_chroot, "."));
}

void enter_kept_view(Blueprint& plan) {
  must(plan, Stage::view, "a kept view", sys(SYS_setns, plan.kept_view, CLONE_NEWNS));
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

// The command cannot swap a folder on the way meanwhile: its broker waits for this.
int show_entry(Blueprint& plan) {
  const char* path = plan.path_to_show;
  sys(SYS_umount2, path, detach_without_following);
  if (sys(SYS_unlinkat, plan.skeleton, path + 1, 0) == -EISDIR)
    sys(SYS_unlinkat, plan.skeleton, path + 1, AT_REMOVEDIR);
  const int tree = tree_for({MountKind::host, true, false, false, path, -1, nullptr}, plan, plan.host);
  if (tree < 0) return tree == -ENOENT ? 0 : tree;
  struct statx entry;
  int result = sys(SYS_statx, tree, "", AT_EMPTY_PATH, STATX_TYPE, &entry);
  if (result < 0) return result;
  result = (entry.stx_mode & S_IFMT) == S_IFDIR
               ? sys(SYS_mkdirat, plan.skeleton, path + 1, 0755)
               : sys(SYS_mknodat, plan.skeleton, path + 1, S_IFREG | 0644, 0);
  return result < 0 ? result : attach_tree(tree, plan.root, path + 1);
}

void renew_guards(Blueprint& plan) {
  for (std::size_t i = 0; i < plan.mounts.count; ++i) {
    const Mount& mount = plan.mounts.items[i];
    if (!mount.guards) continue;
    struct statx now;
    if (const int found = sys(SYS_statx, plan.root, mount.path + 1, AT_SYMLINK_NOFOLLOW, 0, &now);
        found < 0) {
      if (found != -ENOENT && found != -ENOTDIR && found != -EACCES)
        must(plan, Stage::view, mount.path, found);
      continue;
    }
    const bool blocked = mount.kind == MountKind::blocked || mount.kind == MountKind::plugged;
    if ((now.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 || (blocked && (now.stx_mode & S_IFMT) == S_IFDIR))
      continue;
    const int tree = blocked || mount.kind == MountKind::stand_in ? tree_for(mount, plan, plan.host)
                                                                  : copy_tree(plan.root, mount.path + 1);
    int result = tree < 0 ? tree : change_mount(tree, recursive, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, 0);
    if (result >= 0) result = attach_tree(tree, plan.root, mount.path + 1);
    // Where the file is still there and cannot be guarded, the supervisor's exit ends the command.
    if (result != -ENOENT) must(plan, Stage::view, mount.path, result);
  }
}

}  // namespace opkit::bare
