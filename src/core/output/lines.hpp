#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/output/excerpt.hpp"
#include "core/output/masker.hpp"

namespace opkit {

/// A cleaned line of output, or a run of equal ones.
struct Line {
  std::string text;
  std::uint64_t number = 0;
  std::uint64_t count = 1;
  bool red = false;
  bool crlf = false;
};

struct Lines {
  std::vector<Line> lines;
  bool complete = true;  ///< No byte of the stream is missing.
  bool final_newline = true;
  bool redrawn = false;
};

/// Where the bytes within a line were not kept.
inline constexpr std::string_view cut_marker = "[... line cut ...]";

/// Masks again, since taking a colour out may put a secret together.
Lines read_lines(const std::vector<Passage>& passages, const Masker& masker);

}  // namespace opkit
