#include "features/eval/summary.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "features/eval/cases.hpp"

namespace opkit::eval {
namespace {

void tally_run(const RunResult& run, ArmSummary& arm) {
  ++arm.runs;
  if (run.infrastructure) {
    ++arm.infrastructure;
    return;
  }
  arm.scripted = arm.scripted || run.scripted;
  const auto success = run.value("success");
  if (success) arm.passes[run.case_name].count(*success > 0);
  if (!run.chose_skill) return;
  arm.failed_to_load.count(run.failed_skill_loads > 0);
  if (run.needs_skill) {
    arm.chosen_when_needed.count(*run.chose_skill);
  } else {
    arm.left_when_not.count(!*run.chose_skill && run.failed_skill_loads == 0);
  }
  if (success && run.needs_skill && *run.chose_skill) arm.passed_with_skill.count(*success > 0);
}

ArmSummary summarise_arm(const std::string& name, const std::vector<RunResult>& runs) {
  ArmSummary arm{.name = name};
  std::map<std::pair<std::string_view, std::string>, std::vector<double>> values;
  for (const auto& run : runs) {
    if (run.arm != name) continue;
    tally_run(run, arm);
    for (const auto& metric : metrics) {
      if (const auto value = run.value(metric.key)) values[{metric.key, run.case_name}].push_back(*value);
    }
  }
  for (const auto& [key, repeats] : values) arm.by_case[key.first][key.second] = mean_of(repeats);
  return arm;
}

void compare_arms(const ArmSummary& arm, const ArmSummary& baseline, Summary& summary) {
  constexpr double rounding_of_means = 1e-12;
  for (const auto& metric : metrics) {
    if (!arm.by_case.contains(metric.key) || !baseline.by_case.contains(metric.key)) continue;
    Comparison comparison{arm.name, baseline.name, metric};
    const auto& others = baseline.by_case.at(metric.key);
    for (const auto& [name, value] : arm.by_case.at(metric.key)) {
      const auto other = others.find(name);
      if (other == others.end()) continue;
      const double difference = value - other->second;
      comparison.differences.push_back(std::abs(difference) <= value * rounding_of_means ? 0 : difference);
    }
    if (comparison.differences.empty()) {
      summary.evaluation.notes.push_back(
          fmt::format("{} and {} share no case with {}.", arm.name, baseline.name, metric.title));
      continue;
    }
    Estimate& estimate = comparison.estimate;
    estimate = estimate_difference(comparison.differences, summary.resampling,
                                   metric.key == "success" ? Better::higher : Better::lower);
    // A script answers at once, so its time is only that of the harness.
    if (estimate.interval && metric.key == "duration_ms" && (arm.scripted || baseline.scripted)) {
      estimate.interval.reset();
      estimate.verdict = Verdict::inconclusive;
      estimate.reason = "the model is scripted";
    }
    summary.comparisons.push_back(std::move(comparison));
  }
}

Strings distinct(const std::vector<RunResult>& runs, std::string RunResult::* field) {
  Strings names;
  std::set<std::string_view> seen{""};
  for (const auto& run : runs) {
    if (seen.insert(run.*field).second) names.push_back(run.*field);
  }
  return names;
}

Result<void> choose_arms(Evaluation& evaluation) {
  const Strings present = distinct(evaluation.runs, &RunResult::arm);
  Strings& arms = evaluation.arms;
  if (arms.empty()) arms = present;
  if (arms.size() > max_arms)
    return fail(Outcome::invalid, fmt::format("there are over {} arms", max_arms), "choose some with --arms");
  for (const auto& arm : arms) {
    if (evaluation.mode == Mode::trace_analysis && std::ranges::count(present, arm) == 0)
      return fail(Outcome::invalid, "no run is of the arm " + in_quotes(arm),
                  "the arms are " + std::string(utf8_head(join(present, ", "), 500)));
  }
  std::erase_if(evaluation.runs,
                [&](const RunResult& run) { return std::ranges::count(arms, run.arm) == 0; });
  return {};
}

Result<void> require_a_result(const Evaluation& evaluation) {
  if (!std::ranges::all_of(evaluation.runs, &RunResult::infrastructure)) return {};
  const Error stopped = evaluation.stopped.value_or(Error());
  if (stopped.outcome == Outcome::cancelled || evaluation.runs.empty()) return fail(stopped);
  return fail(Outcome::unavailable,
              "every run was an infrastructure failure: " + join(evaluation.runs.back().failures, "; "),
              stopped.hint);
}

Json tally_json(const Tally& tally) { return {{"runs", tally.hits}, {"of", tally.of}}; }

Json arm_json(const ArmSummary& arm) {
  Json json{{"name", arm.name}, {"runs", arm.runs}, {"infrastructure", arm.infrastructure}};
  for (const auto& metric : metrics) {
    if (const auto mean = arm.mean(metric.key)) json[std::string(metric.key)] = *mean;
  }
  if (arm.has_skill()) {
    json["skill"] = {{"chosen_when_needed", tally_json(arm.chosen_when_needed)},
                     {"left_when_not_needed", tally_json(arm.left_when_not)},
                     {"passed_once_chosen", tally_json(arm.passed_with_skill)}};
    if (arm.failed_to_load.hits > 0) json["skill"]["failed_to_load"] = tally_json(arm.failed_to_load);
  }
  return json;
}

Json comparison_json(const Comparison& comparison) {
  const Estimate& estimate = comparison.estimate;
  Json json{{"arm", comparison.arm},
            {"baseline", comparison.baseline},
            {"metric", comparison.metric.key},
            {"cases", comparison.differences.size()},
            {"better", estimate.better},
            {"worse", estimate.worse},
            {"tied", estimate.tied},
            {"difference", estimate.mean},
            {"interval",
             estimate.interval ? Json::array({estimate.interval->low, estimate.interval->high}) : Json()},
            {"verdict", verdict_name(estimate.verdict)}};
  if (!estimate.reason.empty()) json["reason"] = estimate.reason;
  return json;
}

}  // namespace

std::optional<double> ArmSummary::mean(std::string_view metric) const {
  const auto found = by_case.find(metric);
  if (found == by_case.end()) return std::nullopt;
  std::vector<double> values;
  for (const auto& one : found->second) values.push_back(one.second);
  return mean_of(values);
}

std::string_view Summary::mode() const {
  constexpr auto names = std::to_array<std::string_view>({"live", "scripted", "trace analysis"});
  return names.at(static_cast<std::size_t>(evaluation.mode));
}

Json Summary::to_json() const {
  Json json{{"v", 1},
            {"mode", mode()},
            {"scripted", scripted},
            {"models", models},
            {"complete", !evaluation.stopped},
            {"seed", resampling.seed},
            {"resamples", resampling.rounds},
            {"cases", cases}};
  for (const char* list : {"arms", "comparisons", "runs"}) json[list] = Json::array();
  for (const auto& arm : arms) json["arms"].push_back(arm_json(arm));
  for (const auto& comparison : comparisons) json["comparisons"].push_back(comparison_json(comparison));
  for (const auto& run : evaluation.runs) json["runs"].push_back(run.to_json());
  json["notes"] = evaluation.notes;
  if (!evaluation.results_file.empty()) json["results_file"] = evaluation.results_file;
  return json;
}

Result<Summary> summarise(Evaluation evaluation, const Resampling& resampling) {
  if (auto usable = choose_arms(evaluation).and_then([&] { return require_a_result(evaluation); }); !usable)
    return fail(usable.error());
  Summary summary{std::move(evaluation), resampling};
  const auto& runs = summary.evaluation.runs;
  summary.cases = distinct(runs, &RunResult::case_name);
  if (summary.cases.size() > max_cases)
    return fail(Outcome::invalid, fmt::format("there are over {} cases", max_cases));
  summary.models = distinct(runs, &RunResult::model);
  summary.scripted = std::ranges::any_of(runs, &RunResult::scripted);
  if (std::ranges::any_of(runs, &RunResult::tokens_estimated))
    summary.evaluation.notes.emplace_back(
        "Tokens are estimated, at four bytes each, where the model reported none.");
  for (const auto& name : summary.evaluation.arms) summary.arms.push_back(summarise_arm(name, runs));
  for (std::size_t first = 0; first < summary.arms.size(); ++first) {
    for (std::size_t second = first + 1; second < summary.arms.size(); ++second)
      compare_arms(summary.arms[second], summary.arms[first], summary);
  }
  return summary;
}

}  // namespace opkit::eval
