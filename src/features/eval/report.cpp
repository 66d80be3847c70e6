#include "features/eval/report.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "features/eval/cases.hpp"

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

// With its sign and unit.
std::string format_difference(const Metric& metric, double value) {
  std::string size = metric.key == "success" ? fmt::format("{:.1f} pt", std::abs(value) * 100)
                                             : format_figure(metric, std::abs(value));
  if (size.find_first_of("123456789") == std::string::npos) return size;
  return (value < 0 ? '-' : '+') + size;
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
  Table table{
      "The skill: selection, then execution",
      {{"arm", "chosen when needed", "left when not", "passed once chosen", "tried and failed to load"}}};
  for (const auto& arm : summary.arms) {
    if (!arm.has_skill()) continue;
    table.rows.push_back({arm.name, tally_text(arm.chosen_when_needed), tally_text(arm.left_when_not),
                          tally_text(arm.passed_with_skill), tally_text(arm.failed_to_load)});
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

constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --faint: #8886; --claim: #1f77d0; --doubt: #808080 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.35rem } h2 { font-size: 1.1rem; margin-top: 2rem }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem 1.4rem .25rem 0; border-bottom: 1px solid var(--faint) }
svg { display: block; width: 100%; min-width: 40rem; font-size: 13px; fill: currentColor }
svg .title { font-weight: bold } svg .zero { stroke: currentColor; stroke-dasharray: 3 3 }
svg .case { fill: var(--faint) } svg .interval { stroke-width: 3 }
svg .claim { color: var(--claim) } svg .doubt { color: var(--doubt) }
</style>
)";

std::string as_html(std::string_view text) {
  std::string html;
  for (const char c : printable(to_utf8(text))) {
    html += contains("&<>\"'", {&c, 1}) ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return html;
}

std::string table_html(const Table& table) {
  std::string html = fmt::format("<h2>{}</h2>\n<section><table>\n", as_html(table.title));
  for (const auto& row : table.rows) {
    html += "<tr>";
    for (const auto& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == &table.rows.front() ? "th" : "td", as_html(cell));
    html += "</tr>\n";
  }
  return html + "</table></section>\n";
}

// One measure: a row for each pair of arms, on a scale that holds zero and every case.
class Plot {
 public:
  Plot(const Metric& metric, std::vector<const Comparison*> rows) : metric_(metric), rows_(std::move(rows)) {
    for (const auto* row : rows_) {
      low_ = std::min(low_, std::ranges::min(row->differences));
      high_ = std::max(high_, std::ranges::max(row->differences));
    }
  }

  [[nodiscard]] std::string svg() const {
    const std::size_t bottom = (rows_.size() + 1) * row_height;
    std::string svg = fmt::format(
        R"(<svg viewBox="0 0 960 {0}" role="img" aria-label="Differences in {1}"><text class="title" y="16">{1}</text>)"
        R"(<line class="zero" x1="{2:.1f}" x2="{2:.1f}" y1="20" y2="{3}"/>)",
        bottom + row_height, metric_.title, x_of(0), bottom);
    for (std::size_t at = 0; at < rows_.size(); ++at)
      svg += row_svg(*rows_[at], ((at + 1) * row_height) + (row_height / 2));
    constexpr double label_width = 70;
    for (const double tick : {low_, high_}) {
      if (std::abs(x_of(tick) - x_of(0)) > label_width)
        svg += tick_svg(x_of(tick), bottom, format_difference(metric_, tick));
    }
    return svg + tick_svg(x_of(0), bottom, "0") + "</svg>\n";
  }

 private:
  static constexpr std::size_t row_height = 26;
  static constexpr double left = 330;
  static constexpr double width = 440;

  [[nodiscard]] double x_of(double value) const {
    return left + (width * (high_ > low_ ? (value - low_) / (high_ - low_) : 0.5));
  }

  static std::string tick_svg(double x, std::size_t bottom, std::string_view label) {
    return fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x, bottom + 15,
                       as_html(label));
  }

  [[nodiscard]] std::string row_svg(const Comparison& row, std::size_t y) const {
    constexpr std::size_t most_name_bytes = 21;
    const Estimate& estimate = row.estimate;
    std::string svg =
        fmt::format("\n<text y=\"{}\">{} vs {}</text>", y + 4, as_html(utf8_head(row.arm, most_name_bytes)),
                    as_html(utf8_head(row.baseline, most_name_bytes)));
    for (const double one : row.differences)
      svg += fmt::format(R"(<circle class="case" cx="{:.1f}" cy="{}" r="3"/>)", x_of(one), y);
    svg += fmt::format(R"(<g class="{}" fill="currentColor">)",
                       estimate.verdict == Verdict::inconclusive ? "doubt" : "claim");
    if (const auto& interval = estimate.interval) {
      svg += fmt::format(
          R"(<line class="interval" stroke="currentColor" x1="{0:.1f}" x2="{1:.1f}" y1="{2}" y2="{2}"/>)",
          x_of(interval->low), x_of(interval->high), y);
    }
    return svg +
           fmt::format(
               R"(<rect x="{:.1f}" y="{}" width="4" height="16"/><text x="790" y="{}">{} {}</text></g>)",
               x_of(estimate.mean) - 2, y - 8, y + 4, as_html(format_difference(metric_, estimate.mean)),
               verdict_name(estimate.verdict));
  }

  Metric metric_;
  std::vector<const Comparison*> rows_;
  double low_ = 0;
  double high_ = 0;
};

std::string plots_html(const Summary& summary) {
  if (summary.comparisons.empty()) return {};
  std::string html =
      "<h2>The first arm less the second</h2>\n<p>A dot is one case, the upright mark their mean, and the "
      "bar its "
      "95% interval. Grey is inconclusive.</p>\n<section>\n";
  for (const auto& metric : metrics) {
    std::vector<const Comparison*> rows;
    for (const auto& comparison : summary.comparisons) {
      if (comparison.metric.key == metric.key) rows.push_back(&comparison);
    }
    if (!rows.empty()) html += Plot(metric, std::move(rows)).svg();
  }
  return html + "</section>\n";
}

}  // namespace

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

std::string html_page(const Summary& summary) {
  std::string html = fmt::format("{}<title>Evaluation ({})</title>\n<h1>{}</h1>\n", page_head, summary.mode(),
                                 as_html(headline(summary)));
  for (const auto& note : summary.evaluation.notes) html += fmt::format("<p>{}</p>\n", as_html(note));
  const auto tables = report_tables(summary, max_cases);
  for (const auto& table : tables)
    html += table_html(table) + (&table == &tables.front() ? plots_html(summary) : "");
  return html + fmt::format("<p>Intervals come from {} resamples of the cases, with seed {}.</p>\n</html>\n",
                            summary.resampling.rounds, summary.resampling.seed);
}

}  // namespace opkit::eval
