#pragma once

#include <string>

#include "core/store/context.hpp"
#include "opkit/op.hpp"

namespace opkit {

/// The folder that `op` runs in. One outside the workspace is `denied`.
Result<std::string> resolve_cwd(const Context& context, const Op& op);

/// The text that the program gets for `path`. That is relative to the folder that the op runs in, on every
/// surface.
Result<std::string> resolve_path_argument(const Context& context, const std::string& cwd,
                                          const std::string& path);

}  // namespace opkit
