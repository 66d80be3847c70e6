#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.hpp"

namespace opkit::trace {

inline constexpr std::size_t longest_whole_line = 4 * mib;

/// What is missing from the end of a JSON string.
struct Cut {
  std::size_t start;  ///< The string's first byte in the line.
  std::uint64_t bytes;
};

/// Valid until the next line is read.
struct Line {
  std::uint64_t number = 0;
  std::span<char> bytes;  ///< May be changed in place, as may the byte after it.
  std::span<const Cut> cuts;
  bool too_long = false;
};

/// Splits JSON Lines. Of a line over `longest_whole_line`, it keeps only the start of each long string.
class LineReader {
 public:
  explicit LineReader(int fd) : fd_(fd) {}

  /// The next line that is not blank. False at the end, or where reading failed.
  bool next(Line& line);
  /// The errno of a failed read, else 0.
  [[nodiscard]] int failure() const { return failure_; }

 private:
  bool next_raw(Line& line);
  Line squeeze_long_line();
  bool fill();
  [[nodiscard]] std::string_view unread() const { return {buffer_.data() + start_, end_ - start_}; }

  int fd_;
  int failure_ = 0;
  bool exhausted_ = false;
  std::uint64_t number_ = 0;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::string squeezed_;
  std::vector<Cut> cuts_;
};

}  // namespace opkit::trace
