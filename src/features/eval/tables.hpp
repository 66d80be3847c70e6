#pragma once

#include <string>
#include <vector>

#include "features/eval/summary.hpp"

// The words of a report, which the terminal and the page share. None of it is escaped.
namespace opkit::eval {

struct Table {
  std::string title;
  std::vector<Strings> rows;  ///< The first names the columns.
};

/// Says first whether the report is live, scripted or trace analysis.
std::string headline(const Summary& summary);

/// Those that have rows. The lists of cases and failures are cut to `most_rows`.
std::vector<Table> report_tables(const Summary& summary, std::size_t most_rows);

/// With its sign and unit.
std::string format_difference(const Metric& metric, double value);

}  // namespace opkit::eval
