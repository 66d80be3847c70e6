#include "sandbox/broker/process_guard.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <limits>

#include "sandbox/broker/caller.hpp"
#include "sandbox/os/networks.hpp"

namespace opkit::broker {
namespace {

Answer unless_refused(int error) { return error == 0 ? Answer::to_kernel() : Answer::of(error); }

// A signal of 0 only asks whether a process exists.
bool has_effect(const Notice& notice) {
  switch (notice.number) {
    case SYS_pidfd_open: return false;
    case SYS_prlimit64: return notice.arguments[2] != 0;
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo: return notice.int_at(2) != 0;
    case SYS_kill:
    case SYS_tkill:
    case SYS_rt_sigqueueinfo:
    case SYS_pidfd_send_signal: return notice.int_at(1) != 0;
    default: return true;
  }
}

// A pidfd, or a process's folder in /proc.
OrErrno<pid_t> process_behind(pid_t thread, int descriptor) {
  const std::string link = descriptor_link(thread, descriptor);
  const auto text = link_text(AT_FDCWD, link.c_str());
  if (!text) return errno_of(text.error() == ENOENT ? EBADF : EPERM);
  const bool is_folder = text->starts_with("/proc/");
  const auto id =
      is_folder ? number_in_proc(link + "/status", "Pid") : descriptor_fact(thread, descriptor, "Pid");
  if (id > 0) return *id;
  return errno_of(id || is_folder ? ESRCH : EBADF);
}

Fd open_handle(pid_t id) {
  constexpr int of_thread = O_EXCL;  // PIDFD_THREAD, from Linux 6.9.
  const auto handle = syscall(SYS_pidfd_open, id, 0);
  return Fd(
      static_cast<int>(handle >= 0 || errno == ESRCH ? handle : syscall(SYS_pidfd_open, id, of_thread)));
}

}  // namespace

Answer ProcessGuard::perform(const Notice& notice, const ProcessCall& call, const Listener& listener) {
  const int first = notice.int_at(0);
  const int second = notice.int_at(1);
  switch (call.aimed) {
    case Aimed::first: return unless_refused(check_process(first, has_effect(notice)));
    case Aimed::second: return unless_refused(check_process(second, has_effect(notice)));
    case Aimed::as_kill:
      return first == -1 ? Answer::of(signal_all(notice.thread, second))
                         : unless_refused(check_process_or_group(first, has_effect(notice)));
    case Aimed::by_kind: return unless_refused(check_by_kind(first - call.process_kind, second));
    // So the caller's own group, which it names as 0, never holds a stranger.
    case Aimed::new_group: return unless_refused(second == kinship_.supervisor() ? EPERM : 0);
    // A negative descriptor stands for the caller.
    case Aimed::by_handle:
      return first < 0 ? Answer::to_kernel() : Answer::of(signal_by_handle(notice, listener));
    case Aimed::file_owner:
      return notice.number == SYS_fcntl && second == F_SETOWN
                 ? unless_refused(check_process_or_group(notice.int_at(2)))
                 : Answer::of(set_owner_from_memory(notice, listener));
  }
  return Answer::of(ENOSYS);
}

int ProcessGuard::check(Kin kin, pid_t id, bool matters) {
  constexpr std::size_t most_named = 5;
  if (kin != Kin::stranger) return kin == Kin::gone ? ESRCH : 0;
  if (matters && spared_.size() < most_named) spared_.insert(id);
  return EPERM;
}

// The kernel takes 0 for the caller, and refuses less.
int ProcessGuard::check_process(pid_t id, bool matters) {
  return id <= 0 ? 0 : check(kinship_.of(id), id, matters);
}

int ProcessGuard::check_process_or_group(pid_t id, bool matters) {
  if (id == std::numeric_limits<pid_t>::min()) return ESRCH;
  return id >= 0 ? check_process(id, matters) : check(kinship_.of_group(-id), -id, matters);
}

int ProcessGuard::check_by_kind(int kind, pid_t id) {
  enum Kind : std::uint8_t { process, group, user };
  if (kind == process) return check_process(id);
  if (kind == group) return id <= 0 ? 0 : check(kinship_.of_group(id), id, true);
  return kind == user ? EPERM : EINVAL;
}

// As in a PID namespace: all of the sandbox, but for the caller.
int ProcessGuard::signal_all(pid_t caller, int signal) {
  int error = ESRCH;
  for (const pid_t id : kinship_.relatives()) {
    if (syscall(SYS_tgkill, id, caller, 0) == 0) continue;
    if (const int result = error_of(kill(id, signal)); error != 0) error = result;
  }
  return error;
}

int ProcessGuard::signal_by_handle(const Notice& notice, const Listener& listener) {
  const auto id = process_behind(notice.thread, notice.int_at(0));
  if (!id) return id.error();
  const Fd handle = open_handle(*id);
  if (!handle) return ESRCH;
  if (const int error = check_process(*id, has_effect(notice)); error != 0) return error;
  siginfo_t details{};
  const bool has_details = notice.arguments[2] != 0;
  if (const int error = has_details ? read_memory(notice.thread, notice.arguments[2], details) : 0;
      error != 0)
    return error;
  if (!listener.is_waiting(notice)) return EINTR;
  return error_of(syscall(SYS_pidfd_send_signal, handle.get(), notice.int_at(1),
                          has_details ? &details : nullptr, notice.int_at(3)));
}

int ProcessGuard::set_owner_from_memory(const Notice& notice, const Listener& listener) {
  const bool is_ioctl = notice.number == SYS_ioctl;
  f_owner_ex owner{};
  int error = is_ioctl ? read_memory(notice.thread, notice.arguments[2], owner.pid)
                       : read_memory(notice.thread, notice.arguments[2], owner);
  if (error == 0 && is_ioctl) error = check_process_or_group(owner.pid);
  if (error == 0 && !is_ioctl) error = check_by_kind(owner.type == F_OWNER_PGRP ? 1 : 0, owner.pid);
  if (error != 0) return error;
  const Fd file = copy_descriptor_of(notice.thread, notice.int_at(0));
  if (!file) return errno == EBADF ? EBADF : EPERM;
  if (!listener.is_waiting(notice)) return EINTR;
  return error_of(is_ioctl ? ioctl(file.get(), notice.int_at(1), &owner.pid)
                           : fcntl(file.get(), F_SETOWN_EX, &owner));
}

}  // namespace opkit::broker
