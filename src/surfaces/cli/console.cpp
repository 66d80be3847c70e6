#include "surfaces/cli/console.hpp"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "core/base/text.hpp"
#include "surfaces/cli/signals.hpp"

namespace opkit::cli {
namespace {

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

void prepare_console() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    // The lowest free descriptor is the closed one.
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) _exit(traits(Outcome::internal).exit_code);
  }
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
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

}  // namespace opkit::cli
