#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>
#include <string_view>

// The system calls that go to the broker. The filter and the decoder both follow from this table.
namespace opkit {

enum class Operation : std::uint8_t {
  open,
  make_folder,
  make_node,
  make_link,
  bind,
  hard_link,
  remove,
  rename,
  truncate,
  change_mode,
  change_owner,
  change_times,
  set_attribute,
  remove_attribute,
  connect,
  listen,
};

struct TrappedCall {
  long number;
  Operation operation;
  /// A letter for each argument. d: a folder's descriptor, p: a path (D and P: the second one),
  /// f: a file's descriptor, o: flags, m: a mode, u: a user, g: a group, l: a length, t: a link's text,
  /// n: an attribute's name, v: its value, h: an `open_how`, a: a socket file's address,
  /// e: any socket's address, s: the size of those four, T, V and U: times as `timespec`, `timeval` and
  /// `utimbuf`.
  std::string_view arguments;
  int flags = 0;  ///< What the call implies.
};

// Debian 12's headers lack these, which have one number on every processor.
inline constexpr long sys_fchmodat2 = 452;
inline constexpr auto newer_attribute_calls = std::to_array<long>({463, 466, 469});

/// An `openat2` with this as its unused fifth argument is not trapped, so that a sandbox can be set up before
/// its broker runs. It is no secret and no way round: Landlock then decides, as it does after `CONTINUE`.
inline constexpr long untrapped_open = 0x6F706B69;

inline constexpr int writing_open_flags = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;

inline constexpr auto trapped_calls = std::to_array<TrappedCall>({
    {SYS_openat, Operation::open, "dpom"},
    {SYS_openat2, Operation::open, "dphs"},
    {SYS_mkdirat, Operation::make_folder, "dpm"},
    {SYS_mknodat, Operation::make_node, "dpml"},
    {SYS_symlinkat, Operation::make_link, "tdp"},
    {SYS_bind, Operation::bind, "fas"},
    {SYS_linkat, Operation::hard_link, "dpDPo"},
    {SYS_unlinkat, Operation::remove, "dpo"},
    {SYS_renameat, Operation::rename, "dpDP"},
    {SYS_renameat2, Operation::rename, "dpDPo"},
    {SYS_truncate, Operation::truncate, "pl"},
    {SYS_fchmod, Operation::change_mode, "fm"},
    {SYS_fchmodat, Operation::change_mode, "dpm"},
    {sys_fchmodat2, Operation::change_mode, "dpmo"},
    {SYS_fchown, Operation::change_owner, "fug"},
    {SYS_fchownat, Operation::change_owner, "dpugo"},
    {SYS_utimensat, Operation::change_times, "dpTo"},
    {SYS_setxattr, Operation::set_attribute, "pnvsl"},
    {SYS_lsetxattr, Operation::set_attribute, "pnvsl", AT_SYMLINK_NOFOLLOW},
    {SYS_fsetxattr, Operation::set_attribute, "fnvsl"},
    {SYS_removexattr, Operation::remove_attribute, "pn"},
    {SYS_lremovexattr, Operation::remove_attribute, "pn", AT_SYMLINK_NOFOLLOW},
    {SYS_fremovexattr, Operation::remove_attribute, "fn"},
#ifdef SYS_open
    {SYS_open, Operation::open, "pom"},
    {SYS_creat, Operation::open, "pm", O_WRONLY | O_CREAT | O_TRUNC},
    {SYS_mkdir, Operation::make_folder, "pm"},
    {SYS_mknod, Operation::make_node, "pml"},
    {SYS_symlink, Operation::make_link, "tp"},
    {SYS_link, Operation::hard_link, "pP"},
    {SYS_unlink, Operation::remove, "p"},
    {SYS_rmdir, Operation::remove, "p", AT_REMOVEDIR},
    {SYS_rename, Operation::rename, "pP"},
    {SYS_chmod, Operation::change_mode, "pm"},
    {SYS_chown, Operation::change_owner, "pug"},
    {SYS_lchown, Operation::change_owner, "pug", AT_SYMLINK_NOFOLLOW},
    {SYS_utime, Operation::change_times, "pU"},
    {SYS_utimes, Operation::change_times, "pV"},
    {SYS_futimesat, Operation::change_times, "dpV"},
#endif
});

/// Trapped too where the command is kept from the host's network.
inline constexpr auto trapped_network_calls = std::to_array<TrappedCall>({
    {SYS_connect, Operation::connect, "fes"},
    {SYS_listen, Operation::listen, "fo"},
});

}  // namespace opkit
