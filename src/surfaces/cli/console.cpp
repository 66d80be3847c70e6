#include "surfaces/cli/console.hpp"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "core/base/files.hpp"
#include "core/base/text.hpp"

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

struct StreamState {
  int fd;
  int error = 0;
  bool mid_line = false;
};

StreamState& state_of(Stream stream) {
  static constinit StreamState out{.fd = STDOUT_FILENO};
  static constinit StreamState err{.fd = STDERR_FILENO};
  return stream == Stream::out ? out : err;
}

// Gives an errno value, or 0. Unlike write_all, it heeds a stopping signal.
int write_unless_stopped(int fd, std::string_view bytes) {
  while (true) {
    const auto count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
      if (bytes.empty()) return 0;
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
    if (stopping_signal() != 0) return EINTR;
  }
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
  words_on_giving_up() = new std::string(std::move(last_words));  // NOLINT(cppcoreguidelines-*): never freed.
}

void note_stop_signal(int number) { on_stop_signal(number); }

int stopping_signal() { return first_signal().load(); }

void prepare_console() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    // The lowest free descriptor is the closed one.
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) _exit(traits(Outcome::internal).exit_code);
  }
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
}

void reserve_stdout() {
  int& fd = state_of(Stream::out).fd;
  const int copy = fd == STDOUT_FILENO ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
  if (copy < 0) return;
  fd = copy;
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

bool print(Stream stream, std::string_view bytes) {
  StreamState& state = state_of(stream);
  if (state.error == 0 && !bytes.empty()) {
    state.error = write_unless_stopped(state.fd, bytes);
    state.mid_line = bytes.back() != '\n';
  }
  return state.error == 0;
}

void say(std::string_view text) {
  if (!text.empty()) print(Stream::err, (state_of(Stream::err).mid_line ? "\n" : "") + printable(text));
}

void erase_stderr_line() {
  print(Stream::err, "\r\x1b[K");
  state_of(Stream::err).mid_line = false;
}

int print_error(Stream stream) { return state_of(stream).error; }

bool can_ask() { return isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0; }

bool confirm(std::string_view question) {
  tcflush(STDIN_FILENO, TCIFLUSH);  // What was typed before the question does not answer it.
  say(fmt::format("{} [y/N] ", question));
  std::array<char, 4096> typed{};
  const auto count = read(STDIN_FILENO, typed.data(), typed.size());
  if (count <= 0) return false;
  state_of(Stream::err).mid_line = false;  // The terminal has echoed the newline.
  const std::string answer = lower_case(trim({typed.data(), static_cast<std::size_t>(count)}));
  return answer == "y" || answer == "yes";
}

Result<std::string> ask_hidden(std::string_view prompt) {
  stop_on_signals();
  termios before{};
  const bool known = tcgetattr(STDIN_FILENO, &before) == 0;
  termios hidden = before;
  hidden.c_lflag = (hidden.c_lflag | ICANON) & ~static_cast<tcflag_t>(ECHO | ECHONL);
  // These keys would leave the prompt with the echo still off.
  hidden.c_cc[VSUSP] = hidden.c_cc[VQUIT] = _POSIX_VDISABLE;
  if (!known || tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden) != 0)
    return fail(Outcome::unavailable, "cannot hide what is typed: " + error_text(errno));
  say(prompt);

  // The terminal drops what does not fit a line of this size, so a full one may be cut.
  std::array<char, 4096> line{};
  const auto count = read(STDIN_FILENO, line.data(), line.size());
  constexpr int rest_of_paste_ms = 50;
  pollfd input{STDIN_FILENO, POLLIN, 0};
  const bool more = count > 0 && poll(&input, 1, rest_of_paste_ms) > 0;
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
  print(Stream::err, "\n");

  if (count < 0 || stopping_signal() != 0) return fail(Outcome::cancelled, "nothing was stored");
  const auto size = static_cast<std::size_t>(count);
  if (more || size == line.size()) {
    return fail(Outcome::invalid, "the prompt takes one line of at most 4094 bytes",
                "give the value on standard input, with < FILE");
  }
  return std::string(line.data(), size);
}

}  // namespace opkit::cli
