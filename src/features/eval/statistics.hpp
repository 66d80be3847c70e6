#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace opkit::eval {

/// With five cases, identical arms lean the same way on all of them 1 time in 16: no test can keep to 5%.
inline constexpr std::size_t fewest_cases = 6;

struct Resampling {
  std::uint64_t seed = 1;
  std::size_t rounds = 10'000;
};

struct Interval {
  double low = 0;
  double high = 0;
};

enum class Verdict : std::uint8_t { inconclusive, lower, higher };

std::string_view verdict_name(Verdict verdict);

struct Estimate {
  double mean = 0;
  std::optional<Interval> interval;  ///< At 95%. Unset with too few cases.
  Verdict verdict = Verdict::inconclusive;
  std::string reason;      ///< Why it is inconclusive.
  std::size_t better = 0;  ///< Cases, as are the next two.
  std::size_t worse = 0;
  std::size_t tied = 0;
};

enum class Better : std::uint8_t { higher, lower };

double mean_of(std::span<const double> values);

/// Judges one difference for each case. Of identical arms it claims a difference at most 5% of the time.
Estimate estimate_difference(std::span<const double> differences, const Resampling& resampling,
                             Better better = Better::higher);

}  // namespace opkit::eval
