#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/output/lines.hpp"

namespace opkit {

/// Errors whose messages differ only in their numbers and places. It points into the lines.
struct ErrorKind {
  std::string_view message;
  std::string_view place;
  std::uint64_t count = 0;
  std::vector<std::uint32_t> lines;  ///< Indexes of the first one's lines, the most telling first.
};

enum class ErrorRole : std::uint8_t {
  none,
  error,     ///< States an error.
  repeat,    ///< Part of a failed test's report whose kind came before.
  name,      ///< Only names a failed test.
  progress,  ///< A test has started or passed.
};

struct ErrorKinds {
  std::vector<ErrorKind> kinds;  ///< The most unlike first, so that any few of them show the most.
  std::vector<ErrorRole> roles;  ///< Of each line.
  std::uint64_t count = 0;
  bool of_tests = false;  ///< They are tests' reports, and not a compiler's or a program's errors.
};

ErrorKinds find_error_kinds(const std::vector<Line>& lines);

/// A marker for each kind that fits `budget`. Without `exact`, part of the stream was not read.
std::string error_index(const ErrorKinds& errors, const std::vector<Line>& lines, bool exact,
                        std::size_t budget);

}  // namespace opkit
