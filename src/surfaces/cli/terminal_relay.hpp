#pragma once

#include <termios.h>

#include <optional>
#include <thread>

#include "core/base/files.hpp"
#include "sandbox/os/descriptors.hpp"

namespace opkit::cli {

/// While it lives, the keys and the size of the person's terminal go to a command's own one. The command
/// never holds the real terminal, where it could type into the shell outside.
class TerminalRelay {
 public:
  explicit TerminalRelay(int commands_terminal);
  TerminalRelay(const TerminalRelay&) = delete;
  TerminalRelay& operator=(const TerminalRelay&) = delete;
  /// Leaves the terminal as it was found.
  ~TerminalRelay();

 private:
  void relay() const;

  Fd commands_terminal_;
  std::optional<termios> before_;
  PollableFlag ending_;
  std::thread thread_;
};

}  // namespace opkit::cli
