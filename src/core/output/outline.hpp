#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/output/path_tally.hpp"

namespace opkit {

/// What a stream holds, where it has a known shape.
struct Outline {
  enum class Shape : std::uint8_t {
    diff,     ///< With or without commits.
    search,   ///< Counts hits.
    lines,    ///< Counts lines by file, as does a diff's statistics or a search that does not mark its hits.
    listing,  ///< Counts paths.
  };

  Shape shape = Shape::listing;
  PathTally paths;
  std::string title;
  std::vector<std::string> commits;  ///< The first ones, each in a line.
  std::uint64_t commit_count = 0;
  std::vector<std::uint64_t> other_lines;  ///< The first that are not of the shape.
  std::uint64_t other_count = 0;
  std::uint64_t line_count = 0;
  bool is_partial = false;  ///< The stream went on after `line_count` lines.
};

/// Lines that start with `[...`, within `budget`. They take all of it only to name every file.
std::string outline_text(const Outline& outline, std::size_t budget);

using TalliedFile = std::pair<std::string, const PathTally::File*>;

/// Those that have a name in the outline, with their paths, in the order of the stream.
std::vector<TalliedFile> files_in_order(const Outline& outline);

}  // namespace opkit
