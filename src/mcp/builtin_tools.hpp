#pragma once

#include <functional>
#include <vector>

#include "op/arguments.hpp"
#include "opkit/toolbox.hpp"

namespace opkit::mcp {

/// No op's name starts with this, so a built-in tool never clashes with an op.
inline constexpr char builtin_prefix = '_';

/// A tool that opkit itself offers beside the ops.
struct BuiltinTool {
  Op definition;  ///< Its name without the prefix, description, arguments and effect.
  std::function<CallResult(const Toolbox&, const Arguments&, const CallOptions&)> run;
  /// Every listed tool costs the model context. Unset, the tool is always listed.
  std::function<bool(const Catalog&)> is_listed;
};

BuiltinTool output_tool();

/// In the order in which they are listed, after the ops.
std::vector<BuiltinTool> builtin_tools();

}  // namespace opkit::mcp
