#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/output/excerpt.hpp"
#include "core/output/masker.hpp"

namespace opkit {

struct Outline;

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
  std::shared_ptr<const Outline> outline;  ///< From an `Outliner` that saw all of the stream.
};

/// Where the bytes within a line were not kept.
inline constexpr std::string_view cut_marker = "[... line cut ...]";

/// A line of opkit's own, which may quote the program.
std::string marker_line(std::string_view text);

/// Masks again, since taking a colour out may put a secret together.
Lines read_lines(const std::vector<Passage>& passages, const Masker& masker);

}  // namespace opkit
