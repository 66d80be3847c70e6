#include "sandbox/broker/borrowed_thread.hpp"

#include <elf.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

namespace opkit::broker {
namespace {

constexpr int restart_in_any_case = 513;  // The kernel's ERESTARTNOINTR.
constexpr int system_call_stop = SIGTRAP | 0x80;

// The registers are those of a thread that has stopped on its way to restarting a call.
#if defined(__x86_64__)
auto argument_registers(user_regs_struct& all) {
  return std::array{&all.rdi, &all.rsi, &all.rdx, &all.r10, &all.r8, &all.r9};
}

void aim_at_call(user_regs_struct& all, long number) {
  all.rip -= 2;
  all.rax = number;
  all.orig_rax = -1;
}

void aim_past_call(user_regs_struct& all, std::int64_t result) {
  all.rax = result;
  all.orig_rax = -1;
}

std::int64_t result_in(const user_regs_struct& all) { return static_cast<std::int64_t>(all.rax); }
#elif defined(__aarch64__)
auto argument_registers(user_regs_struct& all) {
  return std::array{&all.regs[0], &all.regs[1], &all.regs[2], &all.regs[3], &all.regs[4], &all.regs[5]};
}

// Here the kernel has stepped back already.
void aim_at_call(user_regs_struct& all, long number) { all.regs[8] = number; }

void aim_past_call(user_regs_struct& all, std::int64_t result) {
  all.pc += 4;
  all.regs[0] = result;
}

std::int64_t result_in(const user_regs_struct& all) { return static_cast<std::int64_t>(all.regs[0]); }
#endif

template <class Data = long>
bool trace(long request, pid_t thread, long address = 0, Data data = 0) {
  return syscall(SYS_ptrace, request, thread, address, data) == 0;
}

bool move_registers(long request, pid_t thread, user_regs_struct& all) {
  iovec place{&all, sizeof all};
  return trace(request, thread, NT_PRSTATUS, &place);
}

}  // namespace

BorrowedThread::BorrowedThread(const Notice& notice, Listener& listener)
    : thread_(notice.thread), result_(-ENOMEM) {
  if (!trace(PTRACE_SEIZE, thread_, 0, long{PTRACE_O_TRACESYSGOOD})) {
    refusal_ = errno;
    return;
  }
  // The thread stops as it leaves the call. Before Linux 5.19 this alone makes it leave.
  trace(PTRACE_INTERRUPT, thread_);
  if (const int error = listener.answer(notice, Answer::of(restart_in_any_case)); error != 0)
    throw std::system_error(error, std::system_category(), "answering a system call");
  int status = 0;
  if (!await_stop(status)) return;
  // A signal may have taken it out of the call already.
  if (status >> 16 != PTRACE_EVENT_STOP) {
    is_stopped_ = !trace(PTRACE_DETACH, thread_, 0, long{WSTOPSIG(status)});
    return;
  }
  const std::uint64_t all_signals = ~std::uint64_t{0};
  is_held_ = move_registers(PTRACE_GETREGSET, thread_, registers_) &&
             std::ranges::equal(argument_registers(registers_), notice.arguments, {},
                                [](const auto* value) { return std::uint64_t{*value}; }) &&
             trace(PTRACE_GETSIGMASK, thread_, sizeof blocked_signals_, &blocked_signals_) &&
             trace(PTRACE_SETSIGMASK, thread_, sizeof all_signals, &all_signals);
}

BorrowedThread::~BorrowedThread() {
  if (memory_ != 0 && !has_new_program_) inject(SYS_munmap, {memory_, memory_size_});
  if (is_held_ && !has_new_program_) {
    aim_past_call(registers_, result_);
    move_registers(PTRACE_SETREGSET, thread_, registers_);
  }
  if (is_held_) trace(PTRACE_SETSIGMASK, thread_, sizeof blocked_signals_, &blocked_signals_);
  // One that was killed meanwhile reaches its parent only once its tracer has waited for it.
  for (int status = 0; is_stopped_ && !trace(PTRACE_DETACH, thread_) && await_stop(status);) {
  }
}

// A thread that starts a program takes on its process's id, so this waits for any. The broker's only children
// are helpers' supervisors, whose ends nobody needs.
bool BorrowedThread::await_stop(int& status) {
  for (;;) {
    const pid_t changed = waitpid(-1, &status, __WALL | __WNOTHREAD);
    if (changed < 0 && errno == EINTR) continue;
    is_stopped_ = changed > 0 && WIFSTOPPED(status);
    if (is_stopped_) thread_ = changed;
    if (is_stopped_ || changed < 0 || changed == thread_) break;
  }
  is_held_ = is_held_ && is_stopped_;
  return is_stopped_;
}

bool BorrowedThread::run_to_system_call() {
  for (long signal = 0; is_held_;) {
    int status = 0;
    trace(PTRACE_SYSCALL, thread_, 0, signal);
    if (await_stop(status) && WSTOPSIG(status) == system_call_stop) return true;
    signal = status >> 16 == 0 ? WSTOPSIG(status) : 0;
  }
  return false;
}

std::int64_t BorrowedThread::inject(long number, const Arguments& arguments) {
  user_regs_struct all = registers_;
  aim_at_call(all, number);
  for (std::size_t at = 0; auto* const each : argument_registers(all)) *each = arguments.at(at++);
  const bool is_done = is_held_ && move_registers(PTRACE_SETREGSET, thread_, all) && run_to_system_call() &&
                       run_to_system_call() && move_registers(PTRACE_GETREGSET, thread_, all);
  return is_done ? result_in(all) : -ESRCH;
}

// Not on its stack: that of a goroutine may end a few bytes further down.
std::uint64_t BorrowedThread::allocate(std::size_t size) {
  const std::int64_t address =
      inject(SYS_mmap, {0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~std::uint64_t{0}});
  memory_size_ = size;
  return memory_ = static_cast<std::uint64_t>(std::max<std::int64_t>(address, 0));
}

void BorrowedThread::call(long number, const Arguments& arguments) {
  result_ = inject(number, arguments);
  has_new_program_ = number == SYS_execve && result_ == 0;
}

}  // namespace opkit::broker
