#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/output/lines.hpp"

namespace opkit {

/// What matters of a build or a test run.
struct RunSummary {
  bool failed = false;               ///< Whatever the exit code was.
  std::string counts;                ///< A marker with what the kept lines do not add up themselves.
  std::vector<std::uint32_t> lines;  ///< Indexes of its summary and its warnings, the most needed first.
};

/// Nothing for output that is no such run.
std::optional<RunSummary> summarise_run(const Lines& stream);

}  // namespace opkit
