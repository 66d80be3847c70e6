#pragma once

#include <string>
#include <vector>

#include "features/eval/summary.hpp"

// The report of an evaluation: tables of unescaped text for a terminal, and the same as a web page.
namespace opkit::eval {

struct Table {
  std::string title;
  std::vector<Strings> rows;  ///< The first names the columns.
};

/// Says first whether the report is live, scripted or trace analysis.
std::string headline(const Summary& summary);

/// Those that have rows. The lists of cases and failures are cut to `most_rows`.
std::vector<Table> report_tables(const Summary& summary, std::size_t most_rows);

/// The report as one HTML page that loads nothing and runs no script.
std::string html_page(const Summary& summary);

}  // namespace opkit::eval
