#pragma once

#include <sys/syscall.h>

#include <array>
#include <cstdint>

// The system calls that name a process or an IPC object. They go to the broker where no namespace limits what
// they can name. The filter and the broker both follow from these tables.
namespace opkit {

/// Where a call has its target.
enum class Aimed : std::uint8_t {
  first,       ///< The first argument is a process or a thread; 0 is the caller.
  second,      ///< The same, in the second.
  as_kill,     ///< The first is a process, or negated a group, or -1 for all.
  by_kind,     ///< The first says whether the second is a process, a group or a user.
  new_group,   ///< The second is a group to join.
  by_handle,   ///< The first is a descriptor for a process.
  file_owner,  ///< It sets who gets a file's signals.
};

struct ProcessCall {
  long number;
  Aimed aimed;
  bool signals = false;  ///< Landlock's signal scope covers it, so it is trapped only without that.
  int process_kind = 0;  ///< With `by_kind`: the value for a process. Those for a group and a user follow.
};

inline constexpr auto process_calls = std::to_array<ProcessCall>({
    {SYS_tgkill, Aimed::second, true},
    {SYS_kill, Aimed::as_kill, true},
    {SYS_tkill, Aimed::first, true},
    {SYS_rt_sigqueueinfo, Aimed::first, true},
    {SYS_rt_tgsigqueueinfo, Aimed::second, true},
    {SYS_pidfd_open, Aimed::first, true},
    {SYS_pidfd_send_signal, Aimed::by_handle, true},
    {SYS_fcntl, Aimed::file_owner, true},
    {SYS_ioctl, Aimed::file_owner, true},
    {SYS_prlimit64, Aimed::first},
    {SYS_sched_setaffinity, Aimed::first},
    {SYS_sched_setattr, Aimed::first},
    {SYS_sched_setparam, Aimed::first},
    {SYS_sched_setscheduler, Aimed::first},
    {SYS_setpriority, Aimed::by_kind, false, 0},
    {SYS_ioprio_set, Aimed::by_kind, false, 1},
    {SYS_setpgid, Aimed::new_group},
});

inline constexpr auto ipc_calls =
    std::to_array<long>({SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl,
                         SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink});

}  // namespace opkit
