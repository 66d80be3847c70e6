#include "surfaces/cli/terminal_relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "sandbox/os/window_size.hpp"

namespace opkit::cli {

TerminalRelay::TerminalRelay(int commands_terminal)
    : commands_terminal_(fcntl(commands_terminal, F_DUPFD_CLOEXEC, 0)) {
  if (termios modes{}; tcgetattr(STDIN_FILENO, &modes) == 0) {
    before_ = modes;
    cfmakeraw(&modes);
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  copy_window_size(STDIN_FILENO, commands_terminal_.get());
  thread_ = std::thread([this] { relay(); });
}

TerminalRelay::~TerminalRelay() {
  ending_.set();
  thread_.join();
  if (before_) tcsetattr(STDIN_FILENO, TCSADRAIN, &*before_);
}

void TerminalRelay::relay() const {
  constexpr int size_check_ms = 100;
  sigset_t all{};
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // They are for the thread that follows the command.
  // A terminal that `poll` calls writable has room for this much, so no write blocks.
  std::array<char, 256> keys{};
  for (ssize_t held = 0;;) {
    const pollfd next =
        held == 0 ? pollfd{STDIN_FILENO, POLLIN, 0} : pollfd{commands_terminal_.get(), POLLOUT, 0};
    std::array<pollfd, 2> watched{{next, {ending_.fd(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), size_check_ms) < 0 || watched[1].revents != 0) return;
    copy_window_size(STDIN_FILENO, commands_terminal_.get());
    if (watched[0].revents == 0) continue;
    if (held == 0) {
      held = read(STDIN_FILENO, keys.data(), keys.size());
      if (held > 0) continue;
      kill(getpid(), SIGHUP);  // The person's terminal has gone.
      return;
    }
    const auto count = static_cast<std::size_t>(std::exchange(held, 0));
    if ((watched[0].revents & POLLOUT) == 0 || !write_all(commands_terminal_.get(), {keys.data(), count}))
      return;
  }
}

}  // namespace opkit::cli
