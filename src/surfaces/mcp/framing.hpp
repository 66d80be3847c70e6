#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace opkit::mcp {

/// Cuts a stream into lines, holding at most `limit` bytes. Blank lines are skipped.
class LineSplitter {
 public:
  struct Receiver {
    std::function<void(std::string_view)> line;
    std::function<void()> too_long;  ///< Once for each such line, as soon as it passes the limit.
  };

  LineSplitter(std::size_t limit, Receiver receiver) : limit_(limit), receiver_(std::move(receiver)) {}

  void feed(std::string_view bytes);
  /// At the end of the stream, for a last line that has no newline.
  void finish() { feed("\n"); }

 private:
  void extend(std::string_view piece);
  void end_line();

  std::size_t limit_;
  Receiver receiver_;
  std::string line_;
  bool skipping_ = false;
};

}  // namespace opkit::mcp
