#include "features/eval/statistics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

namespace opkit::eval {
namespace {

constexpr double error_rate = 0.05;
// Relative to the values: below it, a difference is the rounding of their sums.
constexpr double rounding = 1e-9;

// The standard fixes this engine's sequence but not the distributions', so a seed means the same everywhere.
using Dice = std::mt19937_64;

// Student's 97.5% point by the Cornish-Fisher series: within 0.001 from five degrees of freedom on.
double student_point(double freedom) {
  return 1.959964 +
         ((2.372271 + ((2.822499 + ((2.555850 + (1.589534 / freedom)) / freedom)) / freedom)) / freedom);
}

// Plain percentiles are too narrow for few cases. Hesterberg's expanded ones widen them as Student's t would.
Interval bootstrap_interval(std::span<const double> values, std::size_t rounds, Dice& dice) {
  const auto count = static_cast<double>(values.size());
  std::vector<double> means(rounds);
  for (auto& mean : means) {
    for (std::size_t drawn = 0; drawn < values.size(); ++drawn) mean += values[dice() % values.size()];
    mean /= count;
  }
  std::ranges::sort(means);
  const double width = std::sqrt(count / (count - 1)) * student_point(count - 1);
  const double tail = std::erfc(width / std::numbers::sqrt2) / 2;
  const auto cut = static_cast<std::size_t>(tail * static_cast<double>(rounds));
  return {means[cut], means[rounds - 1 - cut]};
}

// How often swapping the arms within cases gives a sum as far from zero. For identical arms that is exact,
// whatever the values' distribution, while a bootstrap errs more often on a few lumpy or skewed ones.
double chance_of_sum(const std::vector<double>& values, std::size_t rounds, Dice& dice) {
  constexpr std::size_t most_enumerated = 10;
  const bool enumerated = values.size() <= most_enumerated;
  if (enumerated) rounds = std::size_t{1} << values.size();
  const double seen = std::abs(std::accumulate(values.begin(), values.end(), 0.0)) * (1 - rounding);
  std::size_t as_far = 1;  // Round 0 swaps nothing.
  for (std::size_t round = 1; round < rounds; ++round) {
    double sum = 0;
    std::uint64_t swaps = round;
    for (std::size_t at = 0; at < values.size(); ++at, swaps >>= 1U) {
      if (!enumerated && at % Dice::word_size == 0) swaps = dice();
      sum += (swaps & 1U) != 0 ? -values[at] : values[at];
    }
    if (std::abs(sum) >= seen) ++as_far;
  }
  return static_cast<double>(as_far) / static_cast<double>(rounds);
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  constexpr auto names = std::to_array<std::string_view>({"inconclusive", "lower", "higher"});
  return names.at(static_cast<std::size_t>(verdict));
}

double mean_of(std::span<const double> values) {
  return values.empty()
             ? 0
             : std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Estimate estimate_difference(std::span<const double> differences, const Resampling& resampling,
                             Better better) {
  Estimate estimate{.mean = mean_of(differences), .reason = "too few cases"};
  for (const double difference : differences) {
    auto& side = (difference > 0) == (better == Better::higher) ? estimate.better : estimate.worse;
    ++(difference == 0 ? estimate.tied : side);
  }
  if (differences.size() < fewest_cases) return estimate;
  Dice dice(resampling.seed);
  const Interval interval =
      estimate.interval.emplace(bootstrap_interval(differences, resampling.rounds, dice));
  std::vector<double> differing(differences.begin(), differences.end());
  std::erase(differing, 0.0);
  const double zero = (interval.high - interval.low) * rounding;
  if (interval.low <= zero && interval.high >= -zero) {
    estimate.reason = "the interval holds zero";
  } else if (chance_of_sum(differing, resampling.rounds, dice) > error_rate) {
    estimate.reason =
        fmt::format("{} better, {} worse, {} tied", estimate.better, estimate.worse, estimate.tied);
  } else {
    estimate.verdict = interval.low > 0 ? Verdict::higher : Verdict::lower;
    estimate.reason.clear();
  }
  return estimate;
}

}  // namespace opkit::eval
