#include "sandbox/linux/supervisor_process.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <vector>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "sandbox/linux/bare/system_call.hpp"

namespace opkit {

struct SupervisorProcess::Memory {
  static constexpr std::size_t stack_size = std::size_t{48} * 1024;
  bare::Blueprint blueprint{};
  pid_t pid = 0;
  cpu_set_t processors{};
  alignas(16) std::array<char, stack_size> supervisor_stack;
  alignas(16) std::array<char, stack_size> command_stack;
};

namespace {

// Supervisors that have reported, and are still taking their namespaces down.
struct Departing {
  std::mutex mutex;
  std::vector<std::unique_ptr<SupervisorProcess::Memory>> supervisors;
};

Departing& departing() {
  static auto* const list = new Departing;  // Never freed: they may outlive this process.
  return *list;
}

// True once the supervisor has exited. It runs in our memory, which must not be freed before that.
bool reap_supervisor(pid_t pid, int flags) {
  pid_t reaped = 0;
  while ((reaped = waitpid(pid, nullptr, flags | __WALL)) < 0 && errno == EINTR) {
  }
  return reaped > 0 || (reaped < 0 && errno == ECHILD);
}

bool write_setting(pid_t pid, std::string_view name, std::string_view text) {
  const Fd file = Fd::open(fmt::format("/proc/{}/{}", pid, name), O_WRONLY);
  return file && write_all(file.get(), text);
}

// Root keeps every id, and so its access to other users' files in the workspace.
bool map_ids(pid_t pid) {
  constexpr std::string_view every_id = "0 0 4294967295";
  const auto only = [](unsigned id) { return fmt::format("{0} {0} 1", id); };
  const bool root = geteuid() == 0;
  return ((root && write_setting(pid, "uid_map", every_id)) ||
          write_setting(pid, "uid_map", only(geteuid()))) &&
         ((root && write_setting(pid, "gid_map", every_id)) ||
          (write_setting(pid, "setgroups", "deny") && write_setting(pid, "gid_map", only(getegid()))));
}

}  // namespace

// Not value-initialised, which would touch every page of the stacks.
SupervisorProcess::SupervisorProcess() : memory_(std::make_unique_for_overwrite<Memory>()) {}

SupervisorProcess::~SupervisorProcess() {
  if (!memory_->blueprint.namespaces) await_exit();
  if (memory_->pid <= 0) return;
  const std::scoped_lock lock(departing().mutex);
  std::erase_if(departing().supervisors,
                [](const auto& memory) { return reap_supervisor(memory->pid, WNOHANG); });
  departing().supervisors.push_back(std::move(memory_));
}

void SupervisorProcess::await_exit() {
  if (memory_->pid > 0 && reap_supervisor(memory_->pid, 0)) memory_->pid = 0;
}

bare::Blueprint& SupervisorProcess::blueprint() { return memory_->blueprint; }

// The scheduler tends to queue a new process on its parent's core, where the two could not work in parallel.
void SupervisorProcess::move_to_another_processor() {
  if (sched_getaffinity(0, sizeof memory_->processors, &memory_->processors) != 0) return;
  memory_->blueprint.processors = {reinterpret_cast<const char*>(&memory_->processors),
                                   sizeof memory_->processors};
  cpu_set_t others = memory_->processors;
  CPU_CLR(sched_getcpu(), &others);
  sched_setaffinity(memory_->pid, sizeof others, &others);
}

void SupervisorProcess::lend_this_processor() const {
  if (memory_->pid <= 0 || memory_->blueprint.processors.count == 0) return;
  cpu_set_t own{};
  CPU_SET(sched_getcpu(), &own);
  sched_setaffinity(memory_->pid, sizeof own, &own);
}

void SupervisorProcess::free_of_processors() const {
  if (memory_->pid > 0 && memory_->blueprint.processors.count != 0)
    sched_setaffinity(memory_->pid, sizeof memory_->processors, &memory_->processors);
}

pid_t SupervisorProcess::pid() const { return memory_->pid; }

Result<void> SupervisorProcess::spawn() {
  bare::Blueprint& plan = memory_->blueprint;
  plan.command_stack = memory_->command_stack.end();
  // No exit signal, so that a host application's own wait() never meets it.
  const bool makes_namespaces = plan.namespaces && !plan.joins;
  const int flags = CLONE_VM | (makes_namespaces ? CLONE_NEWUSER | CLONE_NEWPID : 0);
  // The supervisor starts with every signal blocked, so that it never runs the host program's handlers.
  const std::uint64_t all_signals = ~std::uint64_t{0};
  std::uint64_t blocked_before = 0;
  int masked = bare::sys(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &blocked_before, sizeof all_signals);
  if (masked == 0) {
    memory_->pid = __clone(bare::supervise, memory_->supervisor_stack.end(), flags, &plan);
    masked = bare::sys(SYS_rt_sigprocmask, SIG_SETMASK, &blocked_before, 0, sizeof all_signals);
  }
  if (masked != 0) return fail(Outcome::unavailable, "blocking signals failed: " + error_text(-masked));
  if (memory_->pid < 0) {
    return fail(Outcome::unavailable,
                fmt::format("{} failed: {}", makes_namespaces ? "making namespaces" : "starting a process",
                            error_text(errno)));
  }
  if (plan.namespaces && !plan.made_ahead) move_to_another_processor();
  if (makes_namespaces && !map_ids(memory_->pid)) {
    return fail(Outcome::unavailable, "mapping the user into a namespace failed: " + error_text(errno));
  }
  return {};
}

}  // namespace opkit
