#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <ctime>

#include "sandbox/linux/bare/blueprint.hpp"
#include "sandbox/linux/trapped_calls.hpp"

// glibc's wrapper under the name that sanitizers leave alone.
// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" int __clone(int (*entry)(void*), void* stack, int flags, void* argument, ...);

namespace opkit::bare {

/// Gives -errno on failure. The C library would store it in a variable of another process's thread.
inline long raw_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8) : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = e;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
  return x0;
#else
#error "opkit runs on x86-64 and AArch64"
#endif
}

template <class... Arguments>
int sys(long number, Arguments... arguments) {
  return static_cast<int>(raw_call(number, (long)arguments...));  // NOLINT(*-casting,*-cstyle-cast)
}

inline std::int64_t now_ms() {
  timespec time{};
  sys(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  return (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000);
}

/// Whether the result is good. A bad one is noted for opkit, unless an earlier one is.
inline bool went_well(Blueprint& plan, Stage stage, const char* subject, int result) {
  if (result < 0 && plan.failure.stage == Stage::none) plan.failure = {stage, -result, subject};
  return result >= 0;
}

/// Passes a good result on. A bad one is noted for opkit and ends the calling process.
inline int must(Blueprint& plan, Stage stage, const char* subject, int result) {
  if (went_well(plan, stage, subject, result)) return result;
  for (;;) sys(SYS_exit_group, 125);
}

/// Follows no link, so a path that was swapped for one since it was checked leads nowhere else.
inline int open_exactly(int folder, const char* path) {
  const open_how how{O_PATH | O_NOFOLLOW | O_CLOEXEC, 0, RESOLVE_NO_SYMLINKS};
  return sys(SYS_openat2, folder, path, &how, sizeof how, untrapped_open);
}

/// Gives the calling process a network with only a loopback.
void enter_own_network(Blueprint& plan);

/// Builds the part of the command's file system that needs no policy.
void prepare_view(Blueprint& plan);

/// Mounts the layers in the old tree, from where the view takes them like any folder.
void mount_layers(Blueprint& plan);

/// Builds the rest, and makes it the root.
void enter_view(Blueprint& plan);

/// Saving a file by renaming, as editors do, takes the mount off its name. This puts those back.
void renew_guards(Blueprint& plan);

/// Makes the view show the host's entry at `plan.path_to_show` as it now is, or none. Gives 0 or -errno.
int show_entry(Blueprint& plan);

/// Enters a view that an earlier call built.
void enter_kept_view(Blueprint& plan);
/// False once the host has taken a mount off its name.
bool are_mounts_in_place(const Blueprint& plan);

/// Gives the supervisor and all its descendants a UTS namespace of their own. No command can leave it, so it
/// tells them from the other processes of a shared sandbox.
void take_mark(Blueprint& plan);
/// Gives 0 if it reached any of the call's processes, else -errno.
int signal_members(const Blueprint& plan, int signal);
/// False if there are none.
bool note_leftovers(Blueprint& plan);

/// The entry point of the process that becomes the command.
int become_command(void* blueprint);

}  // namespace opkit::bare
