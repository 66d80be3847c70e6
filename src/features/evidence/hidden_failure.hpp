#pragma once

#include <optional>
#include <string>

#include "core/store/context.hpp"
#include "opkit/op.hpp"

namespace opkit {

/// How a gate's script could exit with 0 after a command in it has failed, as in "`| tail` drops the exit
/// code of `pytest`". It reads `sh -c`, the workspace's shell scripts and those of package.json. Nothing is
/// run, so this is a warning and never decides an outcome.
std::optional<std::string> find_hidden_failure(const Context& context, const Op& gate);

}  // namespace opkit
