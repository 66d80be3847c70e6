#pragma once

#include "core/store/context.hpp"
#include "opkit/toolbox.hpp"
#include "surfaces/cli/parse.hpp"

namespace opkit::cli {

/// The grants and limits of an ad hoc command.
Flags ad_hoc_flags();

/// The command in the line's operands, with what `ad_hoc_flags` ask for.
Result<AdHocCommand> read_ad_hoc_command(const CommandLine& line, const Context& context);

}  // namespace opkit::cli
