#pragma once

#include <cstdint>
#include <vector>

#include "core/output/lines.hpp"

namespace opkit {

enum class Focus : std::uint8_t {
  start,             ///< The command did well, so its answer is likely at the top.
  start_and_errors,  ///< The same where the exit code may hide a failure, as that of a shell's line can.
  cause,
};

/// Indexes into `lines`, the most worth keeping first.
std::vector<std::uint32_t> rank_lines(const std::vector<Line>& lines, Focus focus, std::size_t budget);

}  // namespace opkit
