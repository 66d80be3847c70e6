#pragma once

#include <optional>
#include <stop_token>

#include "core/base/files.hpp"
#include "core/store/context.hpp"

namespace opkit {

/// How many of the user's jobs run at once on this machine: OPKIT_MAX_JOBS, else 16 or twice the cores.
Result<std::uint64_t> max_running_jobs(const Context& context);

/// A place in the line of jobs, and then among the running ones. It lasts as long as this object does.
class JobPlace {
 public:
  /// Behind all that have joined before.
  static Result<JobPlace> join(const Context& context);

  /// Returns once the job may run. A stop must come with a signal, to end the wait.
  Result<void> await_turn(const std::stop_token& stop);

 private:
  [[nodiscard]] std::optional<off_t> ticket_ahead() const;

  Fd file_;
  off_t slots_ = 0;
  off_t ticket_ = 0;
};

}  // namespace opkit
