#pragma once

#include "core/store/context.hpp"
#include "surfaces/cli/report.hpp"

namespace opkit::cli {

/// Adds whether the commands of each host whose shell is opkit arrive. A broken route fails the report.
Result<void> report_routes(const Context& context, Report& report);

}  // namespace opkit::cli
