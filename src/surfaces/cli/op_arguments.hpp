#pragma once

#include "core/op/words.hpp"
#include "opkit/op.hpp"
#include "surfaces/cli/parse.hpp"

// Between an op's arguments and the words of a command line.
namespace opkit::cli {

/// `--args`, which `op_arguments` reads.
Flag args_flag();

/// A flag for each of the op's arguments.
Flags op_flags(const Op& op);

/// The JSON arguments of a line that was read with `op_flags`: from `--args`, flags and operands.
/// Values stay the text that was typed, for the pipeline to decode and validate.
Result<Json> op_arguments(const Op& op, const CommandLine& line);

}  // namespace opkit::cli
