#pragma once

#include <map>
#include <string>
#include <vector>

#include "features/eval/runs.hpp"
#include "features/eval/statistics.hpp"

namespace opkit::eval {

/// `hits` out of `of` runs.
struct Tally {
  std::size_t hits = 0;
  std::size_t of = 0;

  void count(bool hit) {
    hits += hit ? 1 : 0;
    ++of;
  }
};

struct ArmSummary {
  std::string name;
  std::size_t runs = 0;
  std::size_t infrastructure = 0;
  bool scripted = false;                ///< Any of its runs was.
  std::map<std::string, Tally> passes;  ///< By case.
  /// The mean over repeats, by metric and case.
  std::map<std::string_view, std::map<std::string, double>> by_case;
  Tally chosen_when_needed;
  Tally left_when_not;
  Tally passed_with_skill;  ///< Of the runs that needed it and chose it.
  Tally failed_to_load;     ///< Runs with an attempt to load it that failed.

  [[nodiscard]] bool has_skill() const { return chosen_when_needed.of + left_when_not.of > 0; }
  /// Each case weighs the same, however many of its runs there are.
  [[nodiscard]] std::optional<double> mean(std::string_view metric) const;
};

/// `arm` less `baseline`, over the cases that both have.
struct Comparison {
  std::string arm;
  std::string baseline;
  Metric metric;
  std::vector<double> differences;
  Estimate estimate;
};

struct Summary {
  Evaluation evaluation;
  Resampling resampling;
  Strings cases;
  Strings models;
  bool scripted = false;  ///< Any run was.
  std::vector<ArmSummary> arms;
  std::vector<Comparison> comparisons;

  /// Says how the runs came about: "live", "scripted" or "trace analysis".
  [[nodiscard]] std::string_view mode() const;
  [[nodiscard]] Json to_json() const;
};

/// With no run but infrastructure failures there is nothing to report, which is `unavailable`.
Result<Summary> summarise(Evaluation evaluation, const Resampling& resampling);

}  // namespace opkit::eval
