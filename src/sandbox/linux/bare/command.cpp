#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>

#include "sandbox/linux/bare/handover.hpp"
#include "sandbox/linux/landlock_rights.hpp"
#include "sandbox/linux/trapped_calls.hpp"

// NOLINTBEGIN(*-avoid-c-arrays): std::array's members would be library code
namespace opkit::bare {
namespace {

void load_filter(Blueprint& plan, const Filter& filter) {
  must(plan, Stage::restrictions, "seccomp", sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
}

void filter_system_calls(Blueprint& plan) {
  must(plan, Stage::restrictions, "no_new_privs", sys(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  for (std::size_t i = 0; i < plan.filters.count; ++i) load_filter(plan, plan.filters.items[i]);
}

// From here on every write waits for the broker, which starts only after the exec.
void hand_writes_to_broker(Blueprint& plan) {
  const auto load = [&](unsigned long flags) {
    return sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | flags,
               &plan.broker_filter);
  };
  // From Linux 5.19, no signal interrupts a call that the broker has received.
  int listener = plan.waits_killably ? load(SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) : -EINVAL;
  if (listener == -EINVAL) listener = load(0);
  must(plan, listener == -EBUSY ? Stage::listener : Stage::restrictions, "seccomp", listener);
  must(plan, Stage::restrictions, "handing over the writes (sendmsg)",
       send_with(plan.gate, static_cast<char>(Handed::broker_listener), {{listener}, 1}));
  sys(SYS_close, listener);
}

void reset_signals() {
  const unsigned long default_action[4] = {};
  for (int number = 1; number < NSIG; ++number) sys(SYS_rt_sigaction, number, default_action, 0, 8);
}

int add_rule(int ruleset, int fd, std::uint64_t rights) {
  const landlock_path_beneath_attr rule{rights, fd};
  return sys(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

// Lets /dev/fd/N be opened where it has a name, with the rights that the descriptor has already.
void allow_reopening(const Blueprint& plan, int ruleset, int fd) {
  const int flags = sys(SYS_fcntl, fd, F_GETFL);
  if (flags < 0 || (flags & O_PATH) != 0) return;
  const std::uint64_t reading = (flags & O_ACCMODE) != O_WRONLY ? landlock::read_file : 0;
  const std::uint64_t writing =
      (flags & O_ACCMODE) != O_RDONLY ? landlock::write_file | landlock::truncate : 0;
  add_rule(ruleset, fd, (reading | writing) & plan.ruleset.files);
}

void restrict_files(Blueprint& plan) {
  const int ruleset = must(plan, Stage::restrictions, "Landlock",
                           sys(SYS_landlock_create_ruleset, &plan.ruleset, sizeof plan.ruleset, 0));
  for (std::size_t i = 0; i < plan.rules.count; ++i) {
    // A rule that cannot be added only grants less.
    const int fd = open_exactly(AT_FDCWD, plan.rules.items[i].path);
    if (fd < 0) continue;
    const std::uint64_t rights = plan.rules.items[i].rights & plan.ruleset.files;
    if (add_rule(ruleset, fd, rights) == -EINVAL) add_rule(ruleset, fd, rights & landlock::for_files);
    sys(SYS_close, fd);
  }
  // Lets /dev/stdin be opened where it is a file.
  if (plan.input >= 0)
    add_rule(ruleset, plan.input, landlock::read_file | (plan.terminal ? landlock::write_file : 0));
  for (std::size_t i = 0; i < plan.passed.count; ++i) allow_reopening(plan, ruleset, plan.passed.items[i]);
  must(plan, Stage::restrictions, "Landlock", sys(SYS_landlock_restrict_self, ruleset, 0));
}

// With no_new_privs, exec gives none back, even to root.
void drop_capabilities(Blueprint& plan) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct held[2] = {};
  must(plan, Stage::restrictions, "capabilities", sys(SYS_capget, &header, held));
  const std::uint32_t kept = held[0].permitted & plan.capabilities;
  const __user_cap_data_struct wanted[2] = {{kept, kept, 0}, {}};
  must(plan, Stage::restrictions, "capabilities", sys(SYS_capset, &header, wanted));
}

int open_input(const Blueprint& plan) {
  if (plan.command.input_text.items == nullptr) {
    return plan.input >= 0 ? plan.input : sys(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY | O_CLOEXEC);
  }
  const int file = sys(SYS_memfd_create, "stdin", MFD_CLOEXEC);
  if (file < 0) return file;
  const int written =
      sys(SYS_pwrite64, file, plan.command.input_text.items, plan.command.input_text.count, 0);
  return static_cast<std::size_t>(written) == plan.command.input_text.count ? file : -ENOSPC;
}

void connect_streams(Blueprint& plan) {
  const auto need = [&](int result) {
    return must(plan, Stage::restrictions, "the standard streams", result);
  };
  // Any of these may itself be 0, 1 or 2, so all move out of the way first.
  int streams[3] = {need(open_input(plan)), plan.out, plan.command.joins_streams ? plan.out : plan.err};
  for (int& fd : streams) fd = need(sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 3));
  if (plan.gate < 3) plan.gate = need(sys(SYS_fcntl, plan.gate, F_DUPFD_CLOEXEC, 3));
  for (int fd = 0; fd < 3; ++fd) need(sys(SYS_dup3, streams[fd], fd, 0));
  if (plan.terminal) need(sys(SYS_ioctl, 0, TIOCSCTTY, 0));
}

// Among shared processes, a parent outside has no id.
bool is_supervised(const Blueprint& plan) {
  if (!plan.joins) return sys(SYS_getppid) == plan.supervisor;
  pollfd ended{plan.supervisor_handle, POLLIN, 0};
  timespec at_once{};
  return sys(SYS_ppoll, &ended, 1, &at_once, 0, 0) == 0;
}

void take_on_view(Blueprint& plan) {
  if (plan.has_kept_view) {
    enter_kept_view(plan);
  } else if (plan.joins) {
    must(plan, Stage::view, "its view", sys(SYS_setns, plan.supervisor_handle, CLONE_NEWNS));
  } else if (plan.namespaces) {
    must(plan, Stage::restrictions, "the current folder", sys(SYS_unshare, CLONE_FS));
  }
}

}  // namespace

int become_command(void* blueprint) {
  Blueprint& plan = *static_cast<Blueprint*>(blueprint);
  const auto need = [&](const char* subject, int result) {
    must(plan, Stage::restrictions, subject, result);
  };
  need("tying the command to its supervisor", sys(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL));
  // One that died before that would leave this process waiting for ever.
  need("finding the supervisor", is_supervised(plan) ? 0 : -ESRCH);
  sys(SYS_close, plan.control);
  need("making a process group", sys(plan.terminal ? SYS_setsid : SYS_setpgid, 0, 0));
  // This overlaps with the making of the policy and the view.
  if (plan.own_network) enter_own_network(plan);
  if (plan.confined) filter_system_calls(plan);
  reset_signals();
  if (plan.namespaces && !plan.joins)
    must(plan, Stage::namespaces, "making private IPC", sys(SYS_unshare, CLONE_NEWIPC));
  if (!plan.hands_over_last && plan.broker_filter.length != 0) hand_writes_to_broker(plan);
  await_flag(plan.view_ready);
  take_on_view(plan);
  if (plan.confined && plan.ruleset.files != 0) restrict_files(plan);

  await_flag(plan.command.described);
  if ((plan.made_ahead || plan.has_kept_view) && !are_mounts_in_place(plan))
    must(plan, Stage::view, "a guarded file", -ESTALE);
  must(plan, Stage::folder, plan.command.cwd, sys(SYS_chdir, plan.command.cwd));
  connect_streams(plan);
  if (plan.confined) {
    const rlimit no_core{0, 0};
    const rlimit tasks{plan.command.task_limit, plan.command.task_limit};
    need("forbidding core dumps", sys(SYS_prlimit64, 0, RLIMIT_CORE, &no_core, 0));
    if (plan.command.task_limit != 0) sys(SYS_prlimit64, 0, RLIMIT_NPROC, &tasks, 0);
    drop_capabilities(plan);
    if (plan.hands_over_last && plan.broker_filter.length != 0) hand_writes_to_broker(plan);
    if (plan.last_filter.length != 0) load_filter(plan, plan.last_filter);
  }
  if (plan.processors.count != 0) sys(SYS_sched_setaffinity, 0, plan.processors.count, plan.processors.items);
  const std::uint64_t no_signals = 0;
  need("unblocking signals", sys(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, 0, sizeof no_signals));
  const std::int64_t now = now_ms();
  need("reading the clock", now == 0 ? -EINVAL : 0);
  __atomic_store_n(&plan.command.executed_ms, now, __ATOMIC_RELEASE);
  return must(
      plan, Stage::exec, plan.command.program,
      sys(SYS_execve, plan.command.program, plan.command.argv, plan.command.environment, 0, untrapped_open));
}

}  // namespace opkit::bare
// NOLINTEND(*-avoid-c-arrays)
