#pragma once

#include <string>

#include "features/eval/summary.hpp"

namespace opkit::eval {

/// The report as one HTML page that loads nothing and runs no script.
std::string html_page(const Summary& summary);

}  // namespace opkit::eval
