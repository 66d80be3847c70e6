#include "surfaces/cli/front.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <csignal>

#include "core/base/text.hpp"
#include "surfaces/cli/console.hpp"

namespace opkit::cli {
namespace {

constexpr auto relayed_signals =
    std::to_array({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT});
constexpr int killed_by_signal = 128;

struct FrontsEnding {
  int code = 0;
  int signal = 0;
};

constinit std::atomic<pid_t> worker = 0;                   // NOLINT(*-non-const-global-variables)
constinit std::atomic<unsigned long> waiting_signals = 0;  // NOLINT(*-non-const-global-variables)

constexpr unsigned long bit_of(int signal) { return 1UL << static_cast<unsigned>(signal); }

sigset_t relayed_set() {
  sigset_t set{};
  sigemptyset(&set);
  for (const int number : relayed_signals) sigaddset(&set, number);
  return set;
}

// One that the caller ignores, as under nohup, stays ignored. Without SA_RESTART, a blocked write returns.
void handle_relayed(void (*handler)(int)) {
  const sigset_t relayed = relayed_set();
  for (const int number : relayed_signals) {
    struct sigaction action{};
    struct sigaction before{};
    action.sa_handler = handler;
    action.sa_mask = relayed;
    sigaction(number, &action, &before);
    if (before.sa_handler == SIG_IGN) sigaction(number, &before, nullptr);
  }
  pthread_sigmask(SIG_UNBLOCK, &relayed, nullptr);
}

void pass_to_worker(int number) {
  const int saved_errno = errno;
  kill(worker, number);
  if (number == SIGTSTP) std::ignore = raise(SIGSTOP);
  errno = saved_errno;
}

void collect_signal(int number) {
  // Of these two, only the later counts.
  if (number == SIGTSTP || number == SIGCONT) waiting_signals &= ~(bit_of(SIGTSTP) | bit_of(SIGCONT));
  waiting_signals |= bit_of(number);
  if (number == SIGHUP || number == SIGINT || number == SIGTERM) note_stop_signal(number);
}

[[noreturn]] void be_front(int answers) {
  handle_relayed(pass_to_worker);
  FrontsEnding ending;
  ssize_t count = 0;
  while ((count = read(answers, &ending, sizeof ending)) < 0 && errno == EINTR) {
  }
  if (int status = 0; count != sizeof ending) {
    while (waitpid(worker, &status, 0) < 0 && errno == EINTR) {
    }
    ending.code = WIFEXITED(status) ? WEXITSTATUS(status) : killed_by_signal + WTERMSIG(status);
  }
  // A script that waits for a command goes on after Ctrl-C unless the command died of it.
  if (ending.signal != 0 && ending.signal != SIGQUIT && std::signal(ending.signal, SIG_DFL) != SIG_ERR)
    std::ignore = raise(ending.signal);
  _exit(ending.code);
}

// opkit's own all close on exec.
std::vector<int> callers_descriptors() {
  std::vector<int> open{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  for (const auto& entry : readable_entries("/dev/fd")) {
    const int fd = parse_number<int>(entry.name).value_or(0);
    if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0) open.push_back(fd);
  }
  return open;
}

}  // namespace

Result<Front> Front::leave_behind(bool keeps_terminal) {
  Front front;
  front.pid_ = getpid();
  const sigset_t relayed = relayed_set();
  pthread_sigmask(SIG_BLOCK, &relayed, nullptr);
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  worker = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (worker < 0) return fail(Outcome::unavailable, "starting a process failed: " + error_text(errno));
  close(ends[worker == 0 ? 0 : 1]);
  if (worker > 0) be_front(ends[0]);
  front.answers_.reset(ends[1]);
  // A host that kills its process group then still leaves a record.
  if (!keeps_terminal) setsid();
  return front;
}

void Front::collect_signals() { handle_relayed(collect_signal); }

int Front::next_signal() {
  if (!has_got(SIGKILL) && getppid() != pid_) waiting_signals |= bit_of(SIGKILL);
  if (waiting_signals == 0) return 0;
  const int number = std::countr_zero(waiting_signals.load());
  waiting_signals &= ~bit_of(number);
  got_ |= bit_of(number);
  return number;
}

bool Front::has_got(int signal) const {
  constexpr int beyond_the_bits = 32;
  return signal < beyond_the_bits && (got_ & bit_of(signal)) != 0;
}

void Front::part_from_caller() {
  setsid();
  alarm(0);
  handle_relayed(SIG_DFL);
  const Fd nothing = Fd::open("/dev/null", O_RDWR);
  for (const int fd : callers_descriptors()) dup2(nothing.get(), fd);
}

void Front::release(int code, int signal) {
  const FrontsEnding ending{code, signal};
  std::ignore = write(answers_.get(), &ending, sizeof ending);
  answers_.reset();
}

}  // namespace opkit::cli
