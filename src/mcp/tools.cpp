#include "mcp/tools.hpp"

#include "op/schema.hpp"

namespace opkit::mcp {
namespace {

// Hosts skip their approval on these hints, so they promise only what the sandbox enforces. An unconfined
// program, or a service behind a socket, can change anything whatever effect the op declares.
Json annotations_of(const Grants& grants) {
  const bool unenforced = !grants.sandbox || !grants.sockets.empty();
  return {{"readOnlyHint", grants.effect == Effect::read && !unenforced},
          {"destructiveHint", grants.effect == Effect::destructive || unenforced},
          {"openWorldHint", grants.network || !grants.hosts.empty() || unenforced}};
}

tl::unexpected<RpcError> protocol_error(ErrorCode code, const CallResult& result) {
  return rpc_error(code, result.brief(), result.to_json());
}

}  // namespace

Json tool_definition(const Op& op) {
  Json tool = Json::object();
  tool["name"] = op.name;
  tool["description"] = op.description;
  tool["inputSchema"] = input_schema(op);
  tool["annotations"] = annotations_of(op.grants);
  return tool;
}

Json tool_result(const CallResult& result) {
  Json text = Json::object();
  text["type"] = "text";
  text["text"] = result.brief();
  Json answer = Json::object();
  answer["content"].push_back(std::move(text));
  answer["isError"] = !result.ok();
  answer["structuredContent"] = result.to_json();
  return answer;
}

Tools::Tools(const Toolbox& toolbox, std::vector<BuiltinTool> builtins)
    : toolbox_(toolbox), builtins_(std::move(builtins)) {
  for (auto& tool : builtins_) tool.definition.name.insert(0, 1, builtin_prefix);
}

Answer Tools::list() {
  const auto catalog = toolbox_.catalog();
  if (!catalog) return protocol_error(ErrorCode::internal, CallResult::from(catalog.error()));
  const std::scoped_lock lock(list_mutex_);
  if (*catalog != listed_catalog_) {
    list_ = Json::array();
    for (const auto& op : (*catalog)->ops) list_.push_back(tool_definition(op));
    for (const auto& tool : builtins_) {
      if (!tool.is_listed || tool.is_listed(**catalog)) list_.push_back(tool_definition(tool.definition));
    }
    listed_catalog_ = *catalog;
  }
  return Answer(tl::in_place, list_);
}

Answer Tools::call(std::string_view name, const Json& arguments, const CallOptions& options) const {
  for (const auto& tool : builtins_) {
    if (tool.definition.name == name) return tool_result(call_builtin(tool, arguments, options));
  }
  // The pipeline sees an unknown name too, so that the refusal is recorded.
  const CallResult result = toolbox_.call(name, arguments, options);
  if (result.outcome == Outcome::invalid) {
    const auto catalog = toolbox_.catalog();
    if (catalog && !(*catalog)->find(name)) return protocol_error(ErrorCode::invalid_params, result);
  }
  return tool_result(result);
}

CallResult Tools::call_builtin(const BuiltinTool& tool, const Json& arguments,
                               const CallOptions& options) const {
  const auto valid = validate(tool.definition, arguments, [](const std::string&) -> Result<std::string> {
    return fail(Outcome::internal, "a built-in tool takes a path as a string, and checks it itself");
  });
  if (!valid) return toolbox_.refuse(tool.definition.name, valid.error(), options);
  return tool.run(toolbox_, *valid, options);
}

}  // namespace opkit::mcp
