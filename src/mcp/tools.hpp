#pragma once

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "mcp/builtin_tools.hpp"
#include "mcp/message.hpp"
#include "opkit/toolbox.hpp"

namespace opkit::mcp {

/// An op as an MCP tool.
Json tool_definition(const Op& op);

/// The result of `tools/call`. Its text and its structured content each stand alone.
Json tool_result(const CallResult& result);

/// The tools that a server offers: the ops, then the built-in tools. Every member is thread-safe.
class Tools {
 public:
  Tools(const Toolbox& toolbox, std::vector<BuiltinTool> builtins);

  /// The array of definitions.
  Answer list();

  /// Blocks until the call has ended. Only an unknown name is a protocol error.
  [[nodiscard]] Answer call(std::string_view name, const Json& arguments, const CallOptions& options) const;

 private:
  [[nodiscard]] CallResult call_builtin(const BuiltinTool& tool, const Json& arguments,
                                        const CallOptions& options) const;

  Toolbox toolbox_;
  std::vector<BuiltinTool> builtins_;
  std::mutex list_mutex_;
  std::shared_ptr<const Catalog> listed_catalog_;
  Json list_;
};

}  // namespace opkit::mcp
