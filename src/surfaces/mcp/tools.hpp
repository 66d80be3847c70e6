#pragma once

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "call/toolbox.hpp"
#include "features/builtins/builtin.hpp"
#include "surfaces/mcp/clients.hpp"
#include "surfaces/mcp/message.hpp"
#include "surfaces/mcp/options.hpp"

namespace opkit::mcp {

/// An op as an MCP tool.
Json tool_definition(const Op& op);

/// The built-in tools of a server with these options.
std::vector<Builtin> offered_tools(const ServerOptions& options);

/// The array that `tools/list` gives; by default, that of `opkit mcp`.
Json listed_tools(const Catalog& catalog,
                  const std::vector<Builtin>& builtins = offered_tools({.jobs = true}));

/// The result of `tools/call`. Its text and its structured content each stand alone.
Json tool_result(const CallResult& result, const Client& client);

/// The tools that a server offers: the ops, then the built-in tools. Every member is thread-safe.
class Tools {
 public:
  Tools(const Toolbox& toolbox, std::vector<Builtin> builtins)
      : toolbox_(toolbox), builtins_(std::move(builtins)) {}

  /// The array of definitions.
  Answer list();

  /// A number that changes whenever the list does.
  std::uint64_t edition();

  /// Blocks until the call has ended. Only an unknown name is a protocol error.
  tl::expected<CallResult, RpcError> call(std::string_view name, const Json& arguments,
                                          const CallSettings& options, Promotion* promotion);

 private:
  Result<void> refresh();
  void report_manifest_fault();

  Toolbox toolbox_;
  std::vector<Builtin> builtins_;
  std::mutex list_mutex_;
  std::shared_ptr<const Catalog> listed_catalog_;
  Json list_;
  std::uint64_t edition_ = 0;
  std::mutex fault_mutex_;
  std::string reported_fault_;
};

}  // namespace opkit::mcp
