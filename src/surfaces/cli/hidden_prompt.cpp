#include "surfaces/cli/hidden_prompt.hpp"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "core/base/files.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/signals.hpp"

namespace opkit::cli {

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
