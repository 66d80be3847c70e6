#include "opkit/agent.hpp"
#include "recall/output_tool.hpp"
#include "store/site.hpp"

namespace opkit {
namespace {

Op named_output_tool() {
  Op tool = output_tool_definition();
  tool.name.insert(0, "_");
  return tool;
}

CallResult call_agent_tool(const Toolbox& toolbox, std::string_view name, const Json& arguments,
                           const CallOptions& options) {
  if (!name.starts_with('_')) return toolbox.call(name, arguments, options);
  const auto valid = validate(named_output_tool(), arguments, {});
  return valid ? call_output_tool(toolbox, *valid, options) : toolbox.refuse(name, valid.error(), options);
}

}  // namespace

Result<AgentTools> agent_tools(const Toolbox& toolbox) {
  const auto catalog = toolbox.catalog();
  if (!catalog) return fail(catalog.error());
  AgentTools tools{.definitions = (*catalog)->ops,
                   .call = std::bind_front(call_agent_tool, toolbox),
                   .refuse = std::bind_front(&Toolbox::refuse, toolbox)};
  // Without records, no output is saved.
  if (!tools.definitions.empty() && toolbox.site().keeps_records)
    tools.definitions.push_back(named_output_tool());
  return tools;
}

}  // namespace opkit
