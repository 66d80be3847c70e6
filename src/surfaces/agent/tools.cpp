#include "surfaces/agent/tools.hpp"

#include <algorithm>

#include "core/op/names.hpp"
#include "features/builtins/builtin.hpp"

namespace opkit {
namespace {

Result<std::vector<Builtin>> choose_builtins(const Strings& names) {
  std::vector<Builtin> chosen = builtins_for(Audience::all_models);
  std::vector<Builtin> allowed = builtins_for(Audience::agents);
  // A strict schema cannot describe the arguments of any op.
  std::erase_if(allowed, [](const Builtin& builtin) { return builtin.takes_op; });
  for (const auto& name : names) {
    const auto found = std::ranges::find(allowed, name, &Builtin::name);
    if (found == allowed.end()) {
      return fail(Outcome::invalid, "the model cannot have a built-in " + in_quotes(name),
                  name_hint(name, names_of(allowed), "built-ins"));
    }
    if (std::ranges::count(chosen, name, &Builtin::name) == 0) chosen.push_back(*found);
  }
  return chosen;
}

// The loop runs a writing tool alone, and denies one that would get the model's key.
Op with_grants_of_its_ops(const Builtin& builtin, const Catalog& catalog) {
  Op tool = builtin.tool();
  for (const auto& op : catalog.ops) {
    if (builtin.may_run == nullptr || !builtin.may_run(op)) continue;
    tool.grants.effect = std::max(tool.grants.effect, Effect::write);
    std::ranges::copy(op.grants.secrets, std::back_inserter(tool.grants.secrets));
    std::ranges::copy(op.grants.pass_env, std::back_inserter(tool.grants.pass_env));
  }
  return tool;
}

CallResult call_agent_tool(const Toolbox& toolbox, const std::vector<Builtin>& builtins,
                           std::string_view name, const Json& arguments, const CallOptions& given) {
  CallSettings options = settings_for(given, "agent");
  options.wording =
      std::ranges::count(builtins, "undo", &Builtin::name) > 0 ? hint_for_tools : hint_for_output_tool;
  for (const auto& builtin : builtins) {
    if (builtin.tool().name != name) continue;
    options.on_output = nullptr;  // A built-in's answer is for the model, not output to watch.
    return call_builtin(builtin, {.toolbox = toolbox, .arguments = arguments, .settings = options});
  }
  return call_op(toolbox, name, arguments, options);
}

}  // namespace

Result<AgentTools> agent_tools_with(const Toolbox& toolbox, const Strings& builtin_names) {
  const auto catalog = toolbox.catalog();
  if (!catalog) return fail(catalog.error());
  auto builtins = choose_builtins(builtin_names);
  if (!builtins) return fail(builtins.error());
  // Built-ins read what calls have stored.
  if ((*catalog)->ops.empty() || !context_of(toolbox).keeps_records) builtins->clear();
  AgentTools tools{.definitions = (*catalog)->ops,
                   .call = std::bind_front(call_agent_tool, toolbox, *builtins),
                   .refuse = [toolbox](std::string_view name, Error error, const CallOptions& options) {
                     return refuse_call(toolbox, name, std::move(error), settings_for(options, "agent"));
                   }};
  for (const auto& builtin : *builtins)
    tools.definitions.push_back(with_grants_of_its_ops(builtin, **catalog));
  return tools;
}

Result<AgentTools> agent_tools(const Toolbox& toolbox) { return agent_tools_with(toolbox, {}); }

}  // namespace opkit
