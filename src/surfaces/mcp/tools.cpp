#include "surfaces/mcp/tools.hpp"

#include <unistd.h>

#include "call/result.hpp"
#include "call/toolbox.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/op/definition.hpp"
#include "core/op/schema.hpp"

namespace opkit::mcp {
namespace {

// Hosts skip their approval on these hints, so they promise only what the sandbox enforces.
struct Hints {
  bool writes = false;
  bool destroys = false;
  bool open_world = false;

  Hints& cover(const Grants& grants) {
    const bool unenforced = is_unenforced(grants);
    writes |= can_write(grants);
    destroys |= grants.effect == Effect::destructive || unenforced;
    open_world |= grants.network || !grants.hosts.empty() || unenforced;
    return *this;
  }

  [[nodiscard]] Json annotations() const {
    return {{"readOnlyHint", !writes}, {"destructiveHint", destroys}, {"openWorldHint", open_world}};
  }
};

Json builtin_definition(const Builtin& builtin, const Catalog& catalog) {
  const Op definition = builtin.tool();
  Json tool = tool_definition(definition);
  if (builtin.may_run == nullptr) return tool;
  if (builtin.takes_op)
    tool["inputSchema"]["properties"]["arguments"] = {{"type", "object"}, {"additionalProperties", true}};
  Hints hints = Hints().cover(definition.grants);
  for (const auto& op : catalog.ops) {
    if (builtin.may_run(op)) hints.cover(op.grants);
  }
  tool["annotations"] = hints.annotations();
  return tool;
}

tl::unexpected<RpcError> protocol_error(ErrorCode code, const CallResult& result) {
  return rpc_error(code, result.brief(), result.to_json());
}

}  // namespace

bool only_reads(const Op& op) { return !Hints().cover(op.grants).writes; }

Json tool_definition(const Op& op) {
  Json tool = Json::object();
  tool["name"] = op.name;
  tool["description"] = op.description;
  tool["inputSchema"] = input_schema(op);
  // Only what holds for every outcome: it is repeated for each tool, and a result explains itself.
  tool["outputSchema"] = {{"type", "object"}, {"required", Json::array({"ok", "outcome"})}};
  tool["annotations"] = Hints().cover(op.grants).annotations();
  return tool;
}

std::vector<Builtin> offered_tools(const ServerOptions& options) {
  std::vector<Builtin> tools = finder_tools();
  if (options.records)
    std::ranges::move(builtins_for(options.jobs ? Audience::agents : Audience::all_models),
                      std::back_inserter(tools));
  return tools;
}

Json listed_tools(const Catalog& catalog, const std::vector<Builtin>& builtins) {
  Json list = Json::array();
  if (catalog.ops.size() <= most_listed_ops) {
    for (const auto& op : catalog.ops) list.push_back(tool_definition(op));
  }
  for (const auto& tool : builtins) {
    if (tool.is_listed == nullptr || tool.is_listed(catalog))
      list.push_back(builtin_definition(tool, catalog));
  }
  return list;
}

Json tool_result(const CallResult& result) {
  Json answer = object_for(5);  // The stateless revision adds two members.
  Json& content = answer["content"].emplace_back(object_for(2));
  content["type"] = "text";
  content["text"] = result.brief();
  answer["isError"] = !result.ok();
  answer["structuredContent"] = result.to_json();
  return answer;
}

Answer Tools::list() {
  const std::scoped_lock lock(list_mutex_);
  if (const auto fresh = refresh(); !fresh)
    return protocol_error(ErrorCode::internal, CallResult::from(fresh.error()));
  return Answer(tl::in_place, list_);
}

std::uint64_t Tools::edition() {
  const std::scoped_lock lock(list_mutex_);
  std::ignore = refresh();
  return edition_;
}

Result<void> Tools::refresh() {
  const auto catalog = toolbox_.catalog();
  report_manifest_fault();
  if (!catalog) return fail(catalog.error());
  if (std::exchange(listed_catalog_, *catalog) == *catalog) return {};
  Json list = listed_tools(**catalog, builtins_);
  if (list != list_) ++edition_;
  list_ = std::move(list);
  return {};
}

void Tools::report_manifest_fault() {
  const std::scoped_lock lock(fault_mutex_);
  const auto fault = toolbox_.manifest_fault();
  const std::string report = fault ? CallResult::from(*fault).brief() : "";
  if (std::exchange(reported_fault_, report) != report && fault)
    write_all(STDERR_FILENO, "opkit: keeping the last good ops; " + report);
}

tl::expected<CallResult, RpcError> Tools::call(std::string_view name, const Json& arguments,
                                               const CallSettings& options, Promotion* promotion) {
  for (const auto& builtin : builtins_) {
    if (!name.starts_with(builtin_prefix) || builtin.tool().name != name) continue;
    // Unless the built-in stands for an op, the programs that it runs are not the call: none may become its
    // job.
    const CallSettings own{.surface = options.surface,
                           .stop = options.stop,
                           .approve = options.approve,
                           .wording = options.wording};
    return call_builtin(builtin, {.toolbox = toolbox_,
                                  .arguments = arguments,
                                  .settings = builtin.takes_op ? options : own,
                                  .promotion = promotion});
  }
  // The pipeline sees an unknown name too, so that the refusal is recorded.
  CallResult result = call_op(toolbox_, name, arguments, options);
  report_manifest_fault();
  if (result.outcome == Outcome::invalid) {
    const auto catalog = toolbox_.catalog();
    if (catalog && !(*catalog)->find(name)) return protocol_error(ErrorCode::invalid_params, result);
  }
  return result;
}

}  // namespace opkit::mcp
