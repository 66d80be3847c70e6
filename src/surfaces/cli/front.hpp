#pragma once

#include <sys/types.h>

#include "core/base/files.hpp"
#include "opkit/outcome.hpp"

namespace opkit::cli {

/// The process that the caller started, and waits for. It only passes signals on and exits, so that the work,
/// which goes on in its child, can outlast it. Threads do not survive a fork, so that cannot wait until it
/// is known to be needed.
class Front {
 public:
  /// Returns only in the child. Call it before any thread starts.
  /// With `keeps_terminal` the child stays in the caller's job until it parts from it.
  static Result<Front> leave_behind(bool keeps_terminal);

  /// From now on, the signals that the front gets wait for `next_signal`.
  static void collect_signals();
  /// The next that the front got, or 0. KILL, once, if it has died.
  int next_signal();
  [[nodiscard]] bool has_got(int signal) const;

  /// Gives up the caller's descriptors and job, to go on in the background.
  static void part_from_caller();
  /// Lets the front exit now: by `signal`, unless that is 0. Unreleased, it exits as this process does.
  void release(int code, int signal);

 private:
  Front() = default;

  pid_t pid_ = 0;
  Fd answers_;
  unsigned long got_ = 0;  ///< A bit for each signal.
};

}  // namespace opkit::cli
