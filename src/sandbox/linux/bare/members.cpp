// Finds the processes of one call, and signals them.

#include <dirent.h>
#include <linux/stat.h>
#include <sched.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "sandbox/linux/bare/system_call.hpp"

// NOLINTBEGIN(*-avoid-c-arrays): std::array's members would be library code
namespace opkit::bare {
namespace {

int open_folder(int from, const char* path) {
  return sys(SYS_openat, from, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int leading_number(const char* text) {
  int number = 0;
  for (; *text >= '0' && *text <= '9'; ++text) number = (number * 10) + (*text - '0');
  return number;
}

// Visits the entries that are named by a process's or a thread's id.
template <class Visit>
void for_each_numbered(int folder, Visit visit) {
  alignas(dirent64) char entries[4096];
  for (int size = 0; (size = sys(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
    for (int at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries + at);
      at += entry->d_reclen;
      if (const int id = leading_number(entry->d_name); id > 0) visit(id, entry->d_name);
    }
  }
}

// 0 for a thread that has ended.
std::uint64_t mark_of(int thread) {
  struct statx found{};
  sys(SYS_statx, thread, "ns/uts", 0, STATX_INO, &found);
  return found.stx_ino;
}

// A process lives on when its first thread has ended.
bool has_mark(int process, std::uint64_t mark) {
  std::uint64_t found = mark_of(process);
  if (found != 0) return found == mark;
  const int threads = open_folder(process, "task");
  for_each_numbered(threads, [&](int /*id*/, const char* name) {
    const int thread = open_folder(threads, name);
    if (found == 0) found = mark_of(thread);
    sys(SYS_close, thread);
  });
  sys(SYS_close, threads);
  return found == mark;
}

bool is_child(int id) {
  siginfo_t unused;
  return sys(SYS_waitid, P_PID, id, &unused, WEXITED | WNOHANG | WNOWAIT | __WALL, 0) == 0;
}

// Gives each member's id and its open folder in /proc. Without namespaces they are the supervisor's
// children, to which their own orphans are then added.
template <class Visit>
int for_each_member(const Blueprint& plan, Visit visit) {
  const int proc = open_folder(AT_FDCWD, "/proc");
  if (proc < 0) return proc;
  for_each_numbered(proc, [&](int id, const char* name) {
    if (plan.namespaces ? id == 1 : !is_child(id)) return;
    const int process = open_folder(proc, name);
    if (process >= 0 && (!plan.joins || has_mark(process, plan.mark))) visit(id, process);
    sys(SYS_close, process);
  });
  sys(SYS_close, proc);
  return 0;
}

}  // namespace

void take_mark(Blueprint& plan) {
  must(plan, Stage::namespaces, "marking the call's processes", sys(SYS_unshare, CLONE_NEWUTS));
  const int self = must(plan, Stage::namespaces, "/proc", open_folder(AT_FDCWD, "/proc/self"));
  plan.mark = mark_of(self);
  must(plan, Stage::namespaces, "marking the call's processes", plan.mark == 0 ? -ENOENT : 0);
  sys(SYS_close, self);
}

// A child's id cannot pass to another process before it is reaped, nor a folder in /proc ever. So this never
// hits a stranger.
int signal_members(const Blueprint& plan, int signal) {
  if (plan.namespaces && !plan.joins) return sys(SYS_kill, -1, signal);
  int result = -ESRCH;
  const int listed = for_each_member(plan, [&](int id, int process) {
    if (!plan.joins) sys(SYS_kill, -id, signal);
    const int sent =
        plan.joins ? sys(SYS_pidfd_send_signal, process, signal, 0, 0) : sys(SYS_kill, id, signal);
    if (result != 0) result = sent;
  });
  return listed < 0 ? listed : result;
}

bool note_leftovers(Blueprint& plan) {
  Leftovers& left = plan.command.leftovers;
  bool found = false;
  const int listed = for_each_member(plan, [&](int /*id*/, int process) {
    found = true;
    Leftovers::Named unnamed;
    Leftovers::Named& entry = left.count < Leftovers::most_named ? left.named[left.count] : unnamed;
    const int file = sys(SYS_openat, process, "cmdline", O_RDONLY | O_CLOEXEC);
    entry.size = sys(SYS_read, file, entry.words, sizeof entry.words);
    sys(SYS_close, file);
    if (entry.size > 0) ++left.count;  // One that is ending by itself has no words.
  });
  return found || listed < 0;
}

}  // namespace opkit::bare
// NOLINTEND(*-avoid-c-arrays)
