#pragma once

#include "features/recall/recall.hpp"
#include "surfaces/cli/parse.hpp"

namespace opkit::cli {

Flags output_query_flags();

/// About the id in the first operand. In plain mode it writes to stdout.
Result<OutputQuery> read_output_query(const CommandLine& line);

}  // namespace opkit::cli
