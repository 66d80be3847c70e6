#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include "sandbox/linux/bare/handover.hpp"

// NOLINTBEGIN(*-avoid-c-arrays): std::array's members would be library code
namespace opkit::bare {
namespace {

constexpr std::int64_t grace_ms = 1000;
constexpr std::int64_t leftover_grace_ms = 200;
constexpr std::int64_t guard_check_ms = 10;
constexpr std::int64_t member_check_ms = 50;
constexpr std::int64_t longest_setup_ms = 30'000;

void close_inherited(Blueprint& plan) {
  const int kept[] = {plan.control, plan.gate, plan.input, plan.out, plan.err};
  constexpr int beyond = 0x7FFFFFFF;
  for (int from = 0, next = 0; next != beyond; from = next == beyond ? 0 : next + 1) {
    next = beyond;
    const auto keep = [&](int fd) { next = fd >= from && fd < next ? fd : next; };
    for (const int fd : kept) keep(fd);
    for (std::size_t i = 0; i < plan.passed.count; ++i) keep(plan.passed.items[i]);
    for (std::size_t i = 0; i < plan.lent.count; ++i) keep(plan.lent.items[i]);
    if (next > from)
      must(plan, Stage::supervisor, "closing descriptors", sys(SYS_close_range, from, next - 1, 0));
  }
}

void await_closing(int socket) {
  for (char unused = 0; sys(SYS_read, socket, &unused, 1) > 0;) {
  }
}

int try_mounting_proc(void* /*nothing*/) {
  return sys(SYS_mount, "proc", "/proc", "proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, 0) == 0 ? 0
                                                                                                       : 1;
}

// Podman allows namespaces but no /proc for them, and every call would then join only to fail.
bool can_mount_proc(const Blueprint& plan) {
  const int trial =
      __clone(try_mounting_proc, plan.command_stack, CLONE_VM | CLONE_VFORK | CLONE_NEWNS, nullptr);
  int status = -1;
  if (trial > 0) sys(SYS_wait4, trial, &status, __WCLONE, 0);
  return status == 0;
}

// The first process of a shared sandbox. Its exit ends all the others.
void hold_namespaces(Blueprint& plan) {
  close_inherited(plan);
  if (!can_mount_proc(plan)) return;
  enter_own_network(plan);
  must(plan, Stage::namespaces, "making private IPC", sys(SYS_unshare, CLONE_NEWIPC));
  const unsigned long ignoring[4] = {1};  // The kernel then reaps the orphans.
  must(plan, Stage::supervisor, "reaping", sys(SYS_rt_sigaction, SIGCHLD, ignoring, 0, 8));
  // Any process may list this one's mounts, and below that folder there are none.
  sys(SYS_chroot, "/proc/self/fdinfo");
  if (send_with(plan.control, 0, {}) == 1) await_closing(plan.control);
}

class Supervisor {
 public:
  explicit Supervisor(Blueprint& plan) : plan_(plan) {}

  void run() {
    set_up();
    Order order = next_order();
    if (order == Order::prepare) {
      prepare_view(plan_);
      order = next_order();
    }
    if (order == Order::view || order == Order::start) make_view();
    if (order == Order::view) order = next_order();
    if (order == Order::start && attend())
      plan_.command.keeps_leftovers ? keep_leftovers() : await_leftovers();
    sweep();
    report();
    // opkit may still have to open this process's namespaces. A command line exits meanwhile, and so leaves
    // freeing its memory and the namespaces to this process.
    if (plan_.joins) await_closing(plan_.control);
    const timespec moment{0, 400'000};
    if (has_view_ && !plan_.made_ahead) sys(SYS_nanosleep, &moment, 0);
  }

 private:
  void set_up() {
    must(plan_, Stage::supervisor, "leaving the terminal", sys(SYS_setsid));
    close_inherited(plan_);
    const unsigned long default_action[4] = {};
    must(plan_, Stage::supervisor, "watching the command",
         sys(SYS_rt_sigaction, SIGCHLD, default_action, 0, 8));
    if (plan_.joins) {
      join();
    } else if (plan_.namespaces) {
      copy_mounts();
    } else {
      must(plan_, Stage::supervisor, "subreaper", sys(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1));
    }
    const std::uint64_t child_signal = 1ULL << (SIGCHLD - 1);
    signals_ = must(plan_, Stage::supervisor, "watching the command",
                    sys(SYS_signalfd4, -1, &child_signal, sizeof child_signal, SFD_NONBLOCK | SFD_CLOEXEC));
    plan_.supervisor = sys(SYS_getpid);
    start_command_process();
    // On a shared processor the network goes first, as it takes longest.
    if (plan_.own_network && !plan_.made_ahead) sys(SYS_sched_yield);
  }

  void join() {
    const int shared = CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWIPC | (plan_.joins_network ? CLONE_NEWNET : 0);
    must(plan_, Stage::namespaces, "joining the shared sandbox", sys(SYS_setns, plan_.lent.items[0], shared));
    take_mark(plan_);
    plan_.supervisor_handle =
        must(plan_, Stage::namespaces, "joining the shared sandbox", sys(SYS_pidfd_open, sys(SYS_getpid), 0));
  }

  void copy_mounts() {
    must(plan_, Stage::namespaces, "making private mounts", sys(SYS_unshare, CLONE_NEWNS));
  }

  void make_view() {
    if (plan_.has_kept_view) {
      enter_kept_view(plan_);
      plan_.root = must(plan_, Stage::view, "/", open_exactly(AT_FDCWD, "/"));
    } else if (plan_.namespaces) {
      if (plan_.joins) copy_mounts();
      if (plan_.joins) prepare_view(plan_);
      enter_view(plan_);
    }
    has_view_ = plan_.namespaces;
    if (!plan_.has_kept_view) raise_flag(plan_.view_ready);
  }

  // In a fresh sandbox it shares the root with the supervisor, which changes it for both.
  void start_command_process() {
    command_ = __clone(become_command, plan_.command_stack,
                       CLONE_VM | SIGCHLD | (plan_.namespaces && !plan_.joins ? CLONE_FS : 0), &plan_);
    must(plan_, Stage::supervisor, "starting a process", command_ < 0 ? -EAGAIN : 0);
    const int handed_on[] = {plan_.gate, plan_.input, plan_.out, plan_.err};
    for (const int fd : handed_on) sys(SYS_close, fd);
    for (std::size_t i = 0; i < plan_.passed.count; ++i) sys(SYS_close, plan_.passed.items[i]);
  }

  [[nodiscard]] Order next_order() const {
    Order order = Order::kill;
    const int count = sys(SYS_read, plan_.control, &order, 1);
    if (count != -ECONNRESET) went_well(plan_, Stage::supervisor, "reading an order", count);
    return order;
  }

  // By the clock, since a command whose orphans keep exiting never lets a wait run out.
  void renew_guards_if_due() {
    if (guards_due_ == 0 || now_ms() < guards_due_) return;
    renew_guards(plan_);
    guards_due_ = now_ms() + guard_check_ms;
  }

  // False once no child is left, or none can be waited for.
  bool reap(int flags) {
    for (;; flags = WNOHANG) {
      int status = 0;
      const int pid = sys(SYS_wait4, -1, &status, flags | __WALL, 0);
      if (pid == -ECHILD && command_ == 0) return false;
      if (pid <= 0)
        return pid == -EINTR || went_well(plan_, Stage::supervisor, "waiting for the command", pid);
      renew_guards_if_due();
      if (pid == command_) {
        plan_.command.wait_status = status;
        command_ = 0;
      }
    }
  }

  // The command's time starts with its exec, however slow the set-up is.
  [[nodiscard]] std::int64_t command_deadline(std::int64_t setup_ends) const {
    const std::int64_t executed = __atomic_load_n(&plan_.command.executed_ms, __ATOMIC_ACQUIRE);
    if (executed != 0) return executed + plan_.command.timeout_ms;
    const std::int64_t now = now_ms();
    return now < setup_ends ? now + plan_.command.timeout_ms + 1 : now;
  }

  void show() {
    const int result = show_entry(plan_);
    __atomic_store_n(&plan_.show_result, result < 0 ? result : 1, __ATOMIC_RELEASE);
    sys(SYS_futex, &plan_.show_result, FUTEX_WAKE_PRIVATE, 1);
  }

  void ask_to_end() const {
    const int wanted = __atomic_load_n(&plan_.command.ending_signal, __ATOMIC_ACQUIRE);
    const int signal = wanted != 0 ? wanted : SIGTERM;
    if (plan_.namespaces || command_ == 0) {
      signal_members(plan_, signal);
    } else {
      sys(SYS_kill, -command_, signal);
    }
  }

  // Among shared processes an orphan is not the supervisor's child, so only looking tells.
  bool has_members() {
    const bool has_children = reap(WNOHANG);
    if (!plan_.joins) return has_children;
    if (now_ms() < members_due_) return true;
    members_due_ = now_ms() + member_check_ms;
    may_have_members_ = signal_members(plan_, 0) != -ESRCH;
    return may_have_members_;
  }

  void keep_leftovers() {
    if (!has_members()) return;
    lives_on_ = true;
    if (send_with(plan_.control, static_cast<char>(News::lives_on), {}) == 1) attend();
  }

  void show_or_signal(Order order) {
    if (order == Order::show) show();
    if (const char number = static_cast<char>(order); number <= last_signal && command_ != 0)
      sys(SYS_kill, -command_, number);
  }

  // Carries out orders while the command runs, or while what it left lives on. True if that ended by itself.
  bool attend() {
    const std::int64_t setup_ends = now_ms() + longest_setup_ms;
    std::int64_t deadline = 0;
    bool ending = false;
    if (plan_.namespaces) guards_due_ = now_ms() + guard_check_ms;
    while (lives_on_ ? has_members() : reap(WNOHANG) && command_ != 0) {
      if (!ending) deadline = command_deadline(setup_ends);
      const std::int64_t left = deadline - now_ms();
      const std::int64_t nap = plan_.namespaces && left > guard_check_ms ? guard_check_ms : left;
      timespec wait{nap / 1000, (nap % 1000) * 1'000'000};
      pollfd watched[] = {{plan_.control, POLLIN, 0}, {signals_, POLLIN, 0}};
      const int polled = left > 0 ? sys(SYS_ppoll, watched, 2, &wait, 0, 0) : 0;
      if (polled != -EINTR && !went_well(plan_, Stage::supervisor, "watching the command", polled))
        return false;
      renew_guards_if_due();
      signalfd_siginfo unused;
      if (watched[1].revents != 0) sys(SYS_read, signals_, &unused, sizeof unused);
      const Order order = watched[0].revents != 0 ? next_order() : Order::start;
      show_or_signal(order);
      const bool ordered = order == Order::terminate;
      if (order == Order::kill || (ending && left <= 0)) return false;
      if (ending || (!ordered && left > 0)) continue;
      plan_.command.timed_out = !ordered;
      ending = true;
      deadline = now_ms() + grace_ms;
      ask_to_end();
    }
    return !ending;
  }

  // Some end by themselves a moment after the command, such as the reader in `>(…)`.
  void await_leftovers() {
    const timespec pause{0, 2'000'000};
    for (const std::int64_t deadline = now_ms() + leftover_grace_ms;; sys(SYS_nanosleep, &pause, 0)) {
      plan_.command.leftovers.count = 0;
      may_have_members_ = (reap(WNOHANG) || plan_.joins) && note_leftovers(plan_);
      renew_guards_if_due();
      if (!may_have_members_ || now_ms() >= deadline) return;
    }
  }

  [[nodiscard]] int kill_all() const {
    const bool killed_command = command_ != 0 && sys(SYS_kill, command_, SIGKILL) == 0;
    // Until it has a view, it has only the host's /proc, and the command's process has started no other.
    const int result = plan_.joins && !has_view_ ? -ESRCH : signal_members(plan_, SIGKILL);
    return killed_command ? 0 : result;
  }

  // It waits only for what it has killed. Where it gives up, its own exit ends a namespace's processes.
  void sweep() {
    constexpr int most_failures = 3;
    int failures = 0;
    for (int flags = WNOHANG; reap(flags);) {
      const int result = kill_all();
      flags = result == 0 ? 0 : WNOHANG;
      if (result != 0 && ++failures == most_failures)
        must(plan_, Stage::supervisor, "ending the command's processes", result);
    }
    if (plan_.failure.stage == Stage::supervisor) static_cast<void>(kill_all());
    if (plan_.joins && has_view_ && may_have_members_) sweep_orphans();
  }

  // They are the first process's children, so only their absence tells that they have gone.
  void sweep_orphans() {
    const timespec pause{0, 200'000};
    int result = 0;
    while ((result = signal_members(plan_, SIGKILL)) == 0) sys(SYS_nanosleep, &pause, 0);
    if (result != -ESRCH) must(plan_, Stage::supervisor, "ending the command's processes", result);
  }

  void report() const {
    const char* const remove[] = {"/bin/rm", "-rf", "--", plan_.temp_folder, nullptr};
    const int sent = send_with(plan_.control, static_cast<char>(News::all_gone), {});
    // opkit has died or given up, and left its temporary folder.
    if (sent == -EPIPE && remove[3] != nullptr) sys(SYS_execve, remove[0], remove, &remove[4]);
    must(plan_, Stage::supervisor, "reporting to opkit (sendmsg)", sent);
  }

  Blueprint& plan_;
  int command_ = 0;
  int signals_ = -1;
  std::int64_t guards_due_ = 0;
  std::int64_t members_due_ = 0;
  bool lives_on_ = false;
  bool has_view_ = false;
  bool may_have_members_ = true;
};

}  // namespace

int supervise(void* blueprint) {
  Blueprint& plan = *static_cast<Blueprint*>(blueprint);
  if (plan.only_holds) {
    hold_namespaces(plan);
  } else {
    Supervisor(plan).run();
  }
  return 0;
}

}  // namespace opkit::bare
// NOLINTEND(*-avoid-c-arrays)
