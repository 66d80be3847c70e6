#include "core/output/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "core/output/causes.hpp"

// Distances are in budgets, so that a small budget keeps the same things with less around them.
// The weights were fitted to labelled logs of failed builds; docs/performance.md has the score.
namespace opkit {
namespace {

constexpr double red_weight = 0.4;
constexpr double repeat_decay = 0.6;     // Power of the number of like lines that came before.
constexpr double common_decay = 0.1;     // Power of the number of like lines in all.
constexpr double distance_decay = 0.09;  // Power of the distance from the end.
constexpr double crowding = 0.1;         // Of many errors in a row, the first matter most.
constexpr double reach_after = 0.2;
constexpr double reach_before = 0.2;
constexpr double lent_before = 0.5;
constexpr double cause_stacking = 0.2;
constexpr double report_weight = 1;
constexpr double report_reach = 0.3;
constexpr double between_weight = 0.5;   // For a line that has a cause on either side.
constexpr double indented_length = 0.6;  // An indented line continues the one above.
constexpr double routine_length = 0.75;  // So does one of many like it, as in a list of failures.
constexpr double end_weight = 0.4;
constexpr double end_reach = 0.7;
constexpr double copy_weight = 0.35;
constexpr double copy_length = 0.05;  // A repeated block counts for less; a repeated line need not.
constexpr double routine_kin = 16;
constexpr double routine_decay = 0.15;
constexpr double last_lines_share = 0.04;
constexpr double first_error_share = 0.04;
constexpr std::size_t last_verdicts = 3;
constexpr double must_keep = 1000;

double weight_of(Cause cause) {
  switch (cause) {
    case Cause::none: return 0;
    case Cause::faint: return 0.1;
    case Cause::verdict: return 0.25;
    case Cause::likely: return 0.35;
    case Cause::strong: return 1;
  }
  return 0;
}

struct Rated {
  Cause cause = Cause::none;
  bool indented = false;
  float length = 0;  // In budgets, as is `from_end`.
  float from_end = 0;
  float copied = 0;       // The length of the run of lines, up to this one, that all came before.
  std::uint32_t kin = 0;  // Lines of its shape.
  std::uint32_t earlier_kin = 0;
  double own = 0;  // As a cause.
  double value = 0;
};

std::vector<Rated> measure_lines(const std::vector<Line>& lines, std::size_t budget) {
  constexpr std::size_t longest_counted = 300;
  std::vector<Rated> rated(lines.size());
  float from_end = 0;
  for (auto i = lines.size(); i-- > 0;) {
    rated[i].length =
        static_cast<float>(std::min(lines[i].text.size(), longest_counted) + 1) / static_cast<float>(budget);
    rated[i].from_end = std::exchange(from_end, from_end + rated[i].length);
  }
  return rated;
}

void classify_lines(const std::vector<Line>& lines, std::vector<Rated>& rated) {
  float copied = 0;
  std::unordered_map<std::uint64_t, std::uint32_t> shapes;
  std::unordered_set<std::string_view> texts;
  std::vector<const std::uint32_t*> kin;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto text = message_of(lines[i].text);
    auto& seen = shapes[shape_of(text)];
    kin.push_back(&seen);
    rated[i].earlier_kin = seen++;
    rated[i].cause = cause_of(lines[i].text);
    rated[i].indented = text.starts_with(' ') || text.starts_with('\t');
    copied = texts.insert(text).second ? 0 : copied + rated[i].length;
    rated[i].copied = copied;
  }
  for (std::size_t i = 0; i < lines.size(); ++i) rated[i].kin = *kin[i];
}

void weigh_causes(const std::vector<Line>& lines, std::vector<Rated>& rated) {
  double crowd = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    Rated& line = rated[i];
    crowd *= std::exp(-line.length);
    double weight = weight_of(line.cause) + (lines[i].red ? red_weight : 0);
    if (weight == 0) continue;
    weight *= std::pow(1.0 + line.earlier_kin, -repeat_decay) * std::pow(line.kin, -common_decay) *
              std::pow(1.0 + line.from_end, -distance_decay);
    line.own = weight / (1 + (crowding * crowd));
    crowd += weight;
  }
}

// A cause lends its weight to the lines around it, less with every byte in between.
void spread_causes(std::vector<Rated>& rated, std::size_t budget) {
  const auto length = [&](const Rated& line) {
    return (line.length + (10.0 / static_cast<double>(budget))) * (line.kin > 3 ? routine_length : 1);
  };
  double carried = 0;
  for (auto& line : rated) {
    carried *= std::exp(-length(line) * (line.indented ? indented_length : 1) / reach_after);
    carried = std::max(carried, line.own) + (cause_stacking * std::min(carried, line.own));
    line.value = carried;
  }
  carried = 0;
  double report = 0;  // What lies above a closing count is the report that it sums up.
  for (auto i = rated.size(); i-- > 0;) {
    Rated& line = rated[i];
    carried *= std::exp(-length(line) / reach_before);
    report *= std::exp(-line.length / report_reach);
    const double between = between_weight * std::sqrt(line.value * std::max(carried, report));
    line.value += carried + report + between + (end_weight * std::exp(-line.from_end / end_reach));
    line.value *= std::pow(copy_weight, std::min(1.0, line.copied / copy_length)) *
                  std::pow(std::max(1.0, line.kin / routine_kin), -routine_decay);
    carried = std::max(carried, line.own * lent_before);
    if (line.cause == Cause::verdict) report = std::max(report, line.own * report_weight);
  }
}

// Whatever the weights say, a reader expects the first error, the summary and the last lines.
void reserve_essentials(std::vector<Rated>& rated) {
  const auto first = std::ranges::find(rated, Cause::strong, &Rated::cause);
  for (auto line = first; line != rated.end() && first->from_end - line->from_end < first_error_share;
       ++line) {
    line->value = (must_keep * (line == first ? 2 : 1)) + line->from_end - first->from_end;
  }
  // The very last verdicts tend to be those of wrappers, such as make.
  std::size_t verdicts = 0;
  for (auto line = rated.rbegin(); line != rated.rend() && verdicts < last_verdicts; ++line) {
    if (line->cause != Cause::verdict || line->kin > last_verdicts) continue;
    line->value = std::max(line->value, must_keep / 2);
    ++verdicts;
  }
  for (auto line = rated.rbegin(); line != rated.rend() && line->from_end < last_lines_share; ++line) {
    line->value = (must_keep * (line == rated.rbegin() ? 3 : 1)) - line->from_end;
  }
}

// The start gets four times as much room as the end.
void favour_start(std::vector<Rated>& rated) {
  double from_start = 0;
  for (auto& line : rated) {
    line.value = -std::min(from_start, (line.from_end + line.length) * 4.0);
    from_start += line.length;
  }
}

// The weightiest errors come before all else, with the lines around them, in a quarter of the budget.
void reserve_errors(std::vector<Rated>& rated) {
  constexpr double share = 0.25;
  constexpr std::size_t around = 2;
  std::vector<std::size_t> errors;
  for (std::size_t i = 0; i < rated.size(); ++i) {
    if (rated[i].cause >= Cause::likely) errors.push_back(i);
  }
  std::ranges::sort(errors, {}, [&](std::size_t index) { return std::pair(-rated[index].own, index); });
  double used = 0;
  for (const std::size_t error : errors) {
    for (auto i = error - std::min(error, around); i <= error + around && i < rated.size(); ++i) {
      if (rated[i].value > 0) continue;
      used += rated[i].length;
      rated[i].value = must_keep - used;
    }
    if (used > share) return;
  }
}

}  // namespace

std::vector<std::uint32_t> rank_lines(const std::vector<Line>& lines, Focus focus, std::size_t budget) {
  std::vector<Rated> rated = measure_lines(lines, budget);
  if (focus != Focus::start) {
    classify_lines(lines, rated);
    weigh_causes(lines, rated);
  }
  if (focus == Focus::cause) {
    spread_causes(rated, budget);
    reserve_essentials(rated);
  } else {
    favour_start(rated);
    reserve_errors(rated);
  }
  std::vector<std::uint32_t> order(lines.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::uint32_t index) { return std::pair(-rated[index].value, index); });
  return order;
}

}  // namespace opkit
