#pragma once

#include <functional>
#include <vector>

#include "call/toolbox.hpp"
#include "core/op/arguments.hpp"

namespace opkit::mcp {

/// No op's name starts with this, so a built-in tool never clashes with an op.
inline constexpr char builtin_prefix = '_';

/// A tool that opkit itself offers beside the ops.
struct BuiltinTool {
  Op definition;  ///< Its name without the prefix, description, arguments and effect.
  std::function<CallResult(const Toolbox&, const Arguments&, const CallSettings&)> run;
  /// Every listed tool costs the model context. Unset, the tool is always listed.
  std::function<bool(const Catalog&)> is_listed;
  /// Set in place of `run` by a tool that runs ops. It takes their `arguments` beside its own.
  std::function<CallResult(const Toolbox&, const Arguments&, const Json& arguments, const CallSettings&)>
      run_op;
  /// The ops that it may run; unset, all that `run_op` is given. The tool's annotations are the worst of
  /// theirs.
  std::function<bool(const Op&)> accepts;
};

/// Past this many, ops are not listed, but found and called through `finder_tools`.
inline constexpr std::size_t most_listed_ops = 40;

std::vector<BuiltinTool> finder_tools();
std::vector<BuiltinTool> job_tools();
/// A check answers `running` after `patience`.
std::vector<BuiltinTool> evidence_tools(Duration patience);

BuiltinTool output_tool();

/// In the order in which they are listed, after the ops.
std::vector<BuiltinTool> builtin_tools();

}  // namespace opkit::mcp
