#include "features/eval/page.hpp"

#include <algorithm>

#include "features/eval/cases.hpp"
#include "features/eval/tables.hpp"

namespace opkit::eval {
namespace {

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
