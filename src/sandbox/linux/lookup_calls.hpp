#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <span>
#include <vector>

#include "sandbox/linux/trapped_calls.hpp"

// The system calls that look a path up without changing it. Only `--explain` sends them to the broker.
namespace opkit {

/// In the notation of `trapped_calls`, with `s` for an argument that does not matter.
inline constexpr auto lookup_calls = std::to_array<TrappedCall>({
    {SYS_openat, Operation::open, "dpo"},
    {SYS_newfstatat, Operation::open, "dpso"},
    {SYS_statx, Operation::open, "dpo"},
    {SYS_statfs, Operation::open, "p"},
    {SYS_faccessat, Operation::open, "dp"},
    {SYS_faccessat2, Operation::open, "dpso"},
    {SYS_readlinkat, Operation::open, "dp", AT_SYMLINK_NOFOLLOW},
    {SYS_chdir, Operation::open, "p"},
    {SYS_execve, Operation::open, "p"},
    {SYS_execveat, Operation::open, "dpsso"},
#ifdef SYS_open
    {SYS_open, Operation::open, "po"},
    {SYS_stat, Operation::open, "p"},
    {SYS_lstat, Operation::open, "p", AT_SYMLINK_NOFOLLOW},
    {SYS_access, Operation::open, "p"},
    {SYS_readlink, Operation::open, "p", AT_SYMLINK_NOFOLLOW},
#endif
});

/// One filter that asks `second` about all that `first` allows. Only one of a process's can have a listener.
inline std::vector<sock_filter> chained_filters(std::span<const sock_filter> first,
                                                std::span<const sock_filter> second) {
  std::vector<sock_filter> steps(first.begin(), first.end());
  for (std::size_t at = 0; at < first.size(); ++at) {
    if (steps[at].code == (BPF_RET | BPF_K) && steps[at].k == SECCOMP_RET_ALLOW)
      steps[at] = {BPF_JMP | BPF_JA, 0, 0, static_cast<std::uint32_t>(first.size() - at - 1)};
  }
  steps.insert(steps.end(), second.begin(), second.end());
  return steps;
}

}  // namespace opkit
