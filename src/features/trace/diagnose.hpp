#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.hpp"
#include "features/trace/shell.hpp"
#include "features/trace/transcript.hpp"

// Finds what went wrong in a recorded call.
namespace opkit::trace {

inline constexpr std::uint64_t flood_bytes = 16 * kib;

enum class Kind : std::uint8_t { hidden_exit, benign_error, hang, flood };

struct KindWords {
  std::string_view name;
  std::string_view title;
  std::string_view advice;
};

/// In the order of `Kind`, which is that of the report.
inline constexpr std::array<KindWords, 4> kind_words{
    {{"hidden_exit", "Failure that exited 0",
      "let the run's own exit code be the call's; `opkit exec` shortens output without a pipe"},
     {"benign_error", "Benign result logged as an error",
      "report it as an answer; an op's `exit` key maps a code to `empty` or `ok`"},
     {"hang", "Hang", "give it no input or terminal to wait on; start long work with `opkit job start`"},
     {"flood", "Flood", "ask for less, or bound the output as `opkit exec` and ops do"}}};

/// Something to fix in one call. It points into the call's stages.
struct Symptom {
  Kind kind;
  /// The command at fault, or each that may be. Null stands for a tool that is no shell.
  std::vector<const Stage*> stages;
  std::uint64_t severity = 0;  ///< The highest makes the example.
  std::string evidence;        ///< The line that shows it, where the output's start does not.
  std::string hidden_by;       ///< What took the place of the exit code, such as `| tail`.
};

/// The stage that a script is about: the first that does more than prepare.
const Stage* main_stage(const std::vector<Stage>& stages);

std::vector<Symptom> diagnose(const Call& call, const std::vector<Stage>& stages);

}  // namespace opkit::trace
