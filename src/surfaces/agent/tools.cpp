#include "call/toolbox.hpp"
#include "core/store/site.hpp"
#include "features/recall/output_tool.hpp"
#include "opkit/agent.hpp"

namespace opkit {
namespace {

Op named_output_tool() {
  Op tool = output_tool_definition();
  tool.name.insert(0, "_");
  return tool;
}

CallResult call_agent_tool(const Toolbox& toolbox, std::string_view name, const Json& arguments,
                           const CallOptions& given) {
  const CallSettings options = settings_for(given, "agent");
  if (!name.starts_with('_')) return call_op(toolbox, name, arguments, options);
  const auto valid = validate(named_output_tool(), arguments, {});
  return valid ? call_output_tool(toolbox, *valid, options)
               : refuse_call(toolbox, name, valid.error(), options);
}

}  // namespace

Result<AgentTools> agent_tools(const Toolbox& toolbox) {
  const auto catalog = toolbox.catalog();
  if (!catalog) return fail(catalog.error());
  AgentTools tools{.definitions = (*catalog)->ops,
                   .call = std::bind_front(call_agent_tool, toolbox),
                   .refuse = [toolbox](std::string_view name, Error error, const CallOptions& options) {
                     return refuse_call(toolbox, name, std::move(error), settings_for(options, "agent"));
                   }};
  // Without records, no output is saved.
  if (!tools.definitions.empty() && site_of(toolbox).keeps_records)
    tools.definitions.push_back(named_output_tool());
  return tools;
}

}  // namespace opkit
