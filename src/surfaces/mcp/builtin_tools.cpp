#include "surfaces/mcp/builtin_tools.hpp"

#include "features/recall/output_tool.hpp"

namespace opkit::mcp {

BuiltinTool output_tool() { return {.definition = output_tool_definition(), .run = call_output_tool}; }

std::vector<BuiltinTool> builtin_tools() { return {output_tool()}; }

}  // namespace opkit::mcp
