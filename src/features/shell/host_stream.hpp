#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "core/output/ranking.hpp"
#include "features/export/host_output.hpp"

namespace opkit::shell {

struct TextSize {
  std::size_t bytes = 0;
  std::size_t lines = 0;

  void add(std::string_view text);
  [[nodiscard]] bool fits(const OutputLimit& limit) const {
    return bytes <= limit.bytes && lines <= limit.lines;
  }
  friend TextSize operator+(TextSize a, TextSize b) { return {a.bytes + b.bytes, a.lines + b.lines}; }
};

/// A line's output on its way to a host, which cuts what is too long without reading it. Bytes that have gone
/// out cannot be called back, except from a file, so:
///
/// - a file gets everything at once, and is rewritten in the end if it holds too much;
/// - a pipe gets the start at once, and the rest waits a moment, in case the line ends and needs shortening;
/// - a line that goes on for longer streams, and its short form fills the end that the host keeps.
class HostStream {
 public:
  /// `write` appends to `fd`, and is false once the reader has gone.
  HostStream(const ShellOutput& limits, int fd, std::function<bool(std::string_view)> write);

  bool add(std::string_view bytes);
  /// Call it often. `rest` says where all of the output is.
  void release_overdue(std::string_view rest);

  /// Whether the output, with `remarks` after it, could be too much for the host.
  [[nodiscard]] bool may_overflow(TextSize remarks) const {
    return !(total_ + remarks).fits(limits_.failure);
  }

  struct Ending {
    bool ok;
    TextSize remarks;  ///< Of those that will follow.
    const Lines& lines;
    Focus focus;
    std::string rest;
  };
  /// What is added afterwards passes as it is.
  void finish(const Ending& ending);

 private:
  bool send(std::string_view bytes);
  void end_line();
  bool rewind();

  ShellOutput limits_;
  int fd_;
  std::function<bool(std::string_view)> write_;
  std::optional<off_t> file_start_;
  bool streams_ = false;
  bool in_line_ = false;
  TextSize total_;
  TextSize sent_;
  std::string held_;  ///< Only its end, once the host could not keep it all.
  bool held_is_whole_ = true;
  std::chrono::steady_clock::time_point held_since_;
};

}  // namespace opkit::shell
