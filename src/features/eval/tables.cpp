#include "features/eval/tables.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace opkit::eval {
namespace {

std::string format_figure(const Metric& metric, double value) {
  if (metric.key == "success") return fmt::format("{:.1f}%", value * 100);
  if (metric.key == "duration_ms")
    return value < 1000 ? fmt::format("{:.0f} ms", value) : fmt::format("{:.1f} s", value / 1000);
  if (metric.key == "cost_usd") return fmt::format("${:.4f}", value);
  return metric.key == "calls" ? fmt::format("{:.2f}", value) : fmt::format("{:.0f}", value);
}

std::string tally_text(const Tally& tally) {
  return tally.of == 0 ? "-" : fmt::format("{}/{}", tally.hits, tally.of);
}

Table arms_table(const Summary& summary) {
  Table table{"Arms (means over cases)", {{"arm", "runs", "infrastructure"}}};
  for (const auto& arm : summary.arms)
    table.rows.push_back({arm.name, std::to_string(arm.runs), std::to_string(arm.infrastructure)});
  for (const auto& metric : metrics) {
    if (std::ranges::none_of(summary.arms,
                             [&](const ArmSummary& arm) { return arm.by_case.contains(metric.key); }))
      continue;
    table.rows.front().emplace_back(metric.title);
    for (std::size_t at = 0; at < summary.arms.size(); ++at) {
      const auto mean = summary.arms[at].mean(metric.key);
      table.rows[at + 1].push_back(mean ? format_figure(metric, *mean) : "-");
    }
  }
  return table;
}

Table differences_table(const Summary& summary) {
  Table table{"Differences, paired by case",
              {{"arms", "measure", "cases", "difference", "95% interval", "verdict"}}};
  for (const auto& [arm, baseline, metric, differences, estimate] : summary.comparisons) {
    const auto& interval = estimate.interval;
    table.rows.push_back({fmt::format("{} vs {}", arm, baseline), std::string(metric.title),
                          std::to_string(differences.size()), format_difference(metric, estimate.mean),
                          interval ? format_difference(metric, interval->low) + " to " +
                                         format_difference(metric, interval->high)
                                   : "-",
                          estimate.verdict == Verdict::inconclusive
                              ? fmt::format("inconclusive: {}", estimate.reason)
                              : fmt::format("{} in {}", verdict_name(estimate.verdict), arm)});
  }
  return table;
}

Table selection_table(const Summary& summary) {
  Table table{"The skill: selection, then execution",
              {{"arm", "chosen when needed", "left when not", "passed once chosen"}}};
  for (const auto& arm : summary.arms) {
    if (!arm.has_skill()) continue;
    table.rows.push_back({arm.name, tally_text(arm.chosen_when_needed), tally_text(arm.left_when_not),
                          tally_text(arm.passed_with_skill)});
  }
  return table;
}

Table cases_table(const Summary& summary) {
  Table table{"Passes by case", {{"case"}}};
  for (const auto& arm : summary.arms) table.rows.front().push_back(arm.name);
  for (const auto& name : summary.cases) {
    Strings& row = table.rows.emplace_back(Strings{name});
    for (const auto& arm : summary.arms)
      row.push_back(tally_text(arm.passes.contains(name) ? arm.passes.at(name) : Tally()));
  }
  return table;
}

Table reasons_table(const Summary& summary, bool infrastructure) {
  std::map<std::tuple<std::string, std::string, std::string>, std::size_t> counts;
  for (const auto& run : summary.evaluation.runs) {
    if (run.infrastructure != infrastructure) continue;
    for (const auto& failure : run.failures) ++counts[{run.case_name, run.arm, failure}];
  }
  Table table{infrastructure ? "Infrastructure failures, left out of every figure" : "Failures",
              {{"case", "arm", "runs", "reason"}}};
  for (const auto& [key, count] : counts)
    table.rows.push_back({std::get<0>(key), std::get<1>(key), std::to_string(count), std::get<2>(key)});
  return table;
}

Table cut_table(Table table, std::size_t most_rows) {
  const std::size_t rows = table.rows.size() - 1;
  if (rows <= most_rows) return table;
  table.title += fmt::format(" (the first {} of {}; --json has all)", most_rows, rows);
  table.rows.resize(most_rows + 1);
  return table;
}

}  // namespace

std::string format_difference(const Metric& metric, double value) {
  std::string size = metric.key == "success" ? fmt::format("{:.1f} pt", std::abs(value) * 100)
                                             : format_figure(metric, std::abs(value));
  if (size.find_first_of("123456789") == std::string::npos) return size;
  return (value < 0 ? '-' : '+') + size;
}

std::string headline(const Summary& summary) {
  constexpr std::size_t most_model_bytes = 200;
  std::string line =
      fmt::format("Evaluation ({}): {}, {}, {}", summary.mode(), counted(summary.cases.size(), "case"),
                  counted(summary.arms.size(), "arm"), counted(summary.evaluation.runs.size(), "run"));
  if (!summary.models.empty())
    line += fmt::format(" of {}", utf8_head(join(summary.models, ", "), most_model_bytes));
  return line + (summary.scripted ? ". Scripted runs say nothing about a real model." : ".");
}

std::vector<Table> report_tables(const Summary& summary, std::size_t most_rows) {
  std::vector<Table> tables{arms_table(summary),
                            differences_table(summary),
                            selection_table(summary),
                            cut_table(cases_table(summary), most_rows),
                            cut_table(reasons_table(summary, false), most_rows),
                            cut_table(reasons_table(summary, true), most_rows)};
  std::erase_if(tables, [](const Table& table) { return table.rows.size() == 1; });
  return tables;
}

}  // namespace opkit::eval
