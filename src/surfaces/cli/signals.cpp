#include "surfaces/cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "opkit/outcome.hpp"

namespace opkit::cli {
namespace {

using SignalAction = struct sigaction;

std::atomic<int>& first_signal() {
  static constinit std::atomic<int> number = 0;
  return number;
}

// Never destroyed, because a signal may come while the process exits.
std::stop_source& signal_stop_source() {
  static auto* const source = new std::stop_source;  // NOLINT(cppcoreguidelines-*)
  return *source;
}

// Without SA_RESTART, so that a blocked read or write returns.
void handle_signal(int number, void (*handler)(int)) {
  SignalAction action{};
  action.sa_handler = handler;
  sigfillset(&action.sa_mask);
  sigaction(number, &action, nullptr);
}

std::atomic<const std::string*>& words_on_giving_up() {
  static constinit std::atomic<const std::string*> words = nullptr;
  return words;
}

void interrupt_again(int /*number*/) {
  constexpr int patient_seconds = 3;
  static constinit std::atomic<int> seconds = 0;
  alarm(1);
  const std::string* words = words_on_giving_up();
  if (words == nullptr || ++seconds < patient_seconds) return;
  std::ignore = write(STDERR_FILENO, words->data(), words->size());
  _exit(traits(Outcome::cancelled).exit_code);
}

void on_stop_signal(int number) {
  const int saved_errno = errno;
  int none = 0;
  if (first_signal().compare_exchange_strong(none, number)) {
    signal_stop_source().request_stop();
    // A write that only starts after this signal could block for ever, so keep interrupting.
    handle_signal(SIGALRM, interrupt_again);
    alarm(1);
  }
  errno = saved_errno;
}

}  // namespace

std::stop_token stop_on_signals() {
  std::stop_token token = signal_stop_source().get_token();
  handle_signal(SIGINT, on_stop_signal);
  handle_signal(SIGTERM, on_stop_signal);
  SignalAction inherited{};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) handle_signal(SIGHUP, on_stop_signal);  // Else under nohup.
  return token;
}

void exit_if_stop_is_ignored(std::string last_words) {
  words_on_giving_up() =
      new std::string(std::move(last_words));  // NOLINT(cppcoreguidelines-*): as the source.
}

int stopping_signal() { return first_signal().load(); }

}  // namespace opkit::cli
