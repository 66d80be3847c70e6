#pragma once

#include "features/eval/command_line.hpp"
#include "opkit/toolbox.hpp"

namespace opkit::cli {

/// The command line as a model in an evaluation has it: the real parser, commands and texts, with no
/// access to this process's streams, folder or approval.
eval::CommandLines model_command_lines(const Toolbox& toolbox);

}  // namespace opkit::cli
