#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "opkit/json.hpp"
#include "opkit/outcome.hpp"

namespace opkit::eval {

inline constexpr std::size_t max_arms = 20;

struct Metric {
  std::string_view key;  ///< In JSON.
  std::string_view title;
};

inline constexpr auto metrics = std::to_array<Metric>({{"success", "success"},
                                                       {"tokens", "tokens"},
                                                       {"calls", "calls"},
                                                       {"duration_ms", "time"},
                                                       {"cost_usd", "cost"}});

/// One case in one arm, once.
struct RunResult {
  std::string arm;
  std::string case_name;
  std::uint64_t repeat = 0;                             ///< From 1; 0 where it is not known.
  std::map<std::string, double, std::less<>> measured;  ///< By a metric's key. Success is 1 or 0.
  bool infrastructure = false;                          ///< Then it says nothing about the model.
  bool scripted = false;
  bool tokens_estimated = false;
  bool needs_skill = true;
  std::optional<bool> chose_skill;       ///< Unset where none was on offer.
  std::uint64_t failed_skill_loads = 0;  ///< Attempts before any that worked.
  Strings failures;
  std::string model;
  std::string transcript;

  [[nodiscard]] std::optional<double> value(std::string_view key) const;
  /// "pass", "fail", "ungraded" or "infrastructure".
  [[nodiscard]] std::string_view status() const;
  [[nodiscard]] Json to_json() const;
};

enum class Mode : std::uint8_t { live, scripted, trace_analysis };

struct Evaluation {
  Mode mode = Mode::trace_analysis;
  std::vector<RunResult> runs;
  Strings arms;  ///< Those to report, in order. Empty: all, as they appear.
  Strings notes;
  std::string results_file;
  std::optional<Error> stopped;  ///< Why some runs were not made.
};

/// Adds the runs in JSON Lines. A run replaces its own infrastructure failure; any other repetition is
/// refused.
Result<void> add_results(std::string_view text, std::string_view label, std::vector<RunResult>& runs);

}  // namespace opkit::eval
