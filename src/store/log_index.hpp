#pragma once

#include <array>
#include <bitset>
#include <string>
#include <vector>

#include "store/log_lines.hpp"

// Sums up each stretch of a long log, so that a search reads only those that can hold a match. Searches
// keep the index; writers know nothing of it. One that is missing or does not fit the log is made again.
namespace opkit {

/// What a search asks for, as it is spelled in the log. Empty matches everything.
struct LogKeys {
  /// From a record's line, or any other text with its fields.
  static LogKeys in(std::string_view line);

  std::string_view id;
  std::string_view op;
  std::string_view outcome;
  std::string_view since;
  std::string_view until;
};

class LogStretch {
 public:
  /// Takes in the lines that come just before those that it has.
  void prepend(std::string_view lines, std::uint64_t offset);

  /// Never false where a line matches.
  [[nodiscard]] bool may_hold(const LogKeys& keys) const;

  [[nodiscard]] LogRange range() const { return range_; }

 private:
  using Time = std::array<char, 32>;  ///< Ends in NUL.

  LogRange range_;
  Time earliest_{'~'};
  Time latest_{};
  std::bitset<16384> seen_;  ///< A Bloom filter.
};

/// Stretches in order, from the start of the log to at least `needed`, less a rest that is quick to read.
/// The index is kept in the file `path`.
std::vector<LogStretch> index_log(const Fd& log, std::uint64_t needed, const std::string& path);

}  // namespace opkit
