#include "mcp/builtin_tools.hpp"

namespace opkit::mcp {

std::vector<BuiltinTool> builtin_tools() { return {output_tool()}; }

}  // namespace opkit::mcp
