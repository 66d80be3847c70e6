#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/base/scanning.hpp"
#include "core/output/shape_reader.hpp"

// Paths, and places in files, as programs print them.
namespace opkit {

inline std::size_t leading_digits(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
}

/// Whether `text` starts with a number that `mark` follows.
inline bool starts_numbered(std::string_view text, char mark) {
  const auto digits = leading_digits(text);
  return digits > 0 && digits < text.size() && text[digits] == mark;
}

/// How much all of `text` looks like a file's path.
Fit fit_as_path(std::string_view text);

/// The first place in the line, such as `src/a.c:12:5`, `a.ts(3,5)` or `"a.py", line 3`; else empty.
std::string_view find_place(std::string_view line);

/// The line without the place with which it starts.
std::string_view without_place(std::string_view line);

}  // namespace opkit
