#pragma once

#include <cstdint>
#include <string_view>

// The lines that build tools and test runners print about their own work.
namespace opkit {

enum class RunLine : std::uint8_t {
  other,
  progress,  ///< A step has started or ended well.
  passed,    ///< One test has.
  summary,
  failed_summary,
  failure_report,  ///< The heading of a failed test's report.
  failed_name,     ///< One of a list of failed tests.
};

RunLine run_line_of(std::string_view line);

}  // namespace opkit
