#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "sandbox/process/child.hpp"

namespace opkit {

/// Returning false cancels the command.
using OutputSink = std::function<bool(Stream, std::string_view)>;

enum class Resource : std::uint8_t { memory, processes, temp };

/// What became of a command that was started. Its failure is data, not an error.
struct Run {
  ChildEnding ending;
  bool cancelled = false;
  bool idle = false;                 ///< It was ended for printing nothing.
  std::optional<Resource> exceeded;  ///< It was killed for this.
};

/// What else the thread that follows a child attends to.
struct Attendance {
  std::function<void()> tick;  ///< Many times a second.
  int fd = -1;
  std::function<int()> on_readable;  ///< Gives the next `fd`.
  std::function<int()> stop_signal;  ///< See `CallSettings`, for this and the next.
  std::function<int()> next_signal;
  /// Whether opkit has worked for the child since this was last asked. The child looks asleep meanwhile.
  std::function<bool()> was_served;
};

/// Drains a started child in constant memory until it and all its descendants have gone, or until it has
/// ended and they live on. Following it again then waits for them.
/// `stop` is polled and gets no callback, so a signal handler may request it.
Run follow(Child& child, const Launch& launch, const OutputSink& sink, const std::stop_token& stop,
           Attendance attendance = {});

}  // namespace opkit
