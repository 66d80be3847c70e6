#include "features/builtins/builtin.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/request_json.hpp"
#include "core/op/arguments.hpp"
#include "features/builtins/table.hpp"

namespace opkit {
namespace {

// Like any other value, the object may come as a string.
Json take_op_arguments(Json& input) {
  if (!input.contains("arguments")) return nullptr;
  Json arguments = std::move(input["arguments"]);
  input.erase("arguments");
  if (!arguments.is_string()) return arguments;
  return parse_request_json(arguments.get_ref<const std::string&>()).value_or(arguments);
}

}  // namespace

Parameter text_option(std::string name, std::string value, std::string description) {
  return {{.name = std::move(name), .description = std::move(description), .optional = true},
          std::move(value)};
}

Parameter switch_option(std::string name, std::string description) {
  return {{.name = std::move(name), .description = std::move(description), .type = ArgumentType::boolean}};
}

Parameter for_owner(Parameter parameter) {
  parameter.owner_only = true;
  return parameter;
}

Parameter limit_parameter() {
  return {{.name = "limit",
           .description = "Show this many",
           .type = ArgumentType::integer,
           .default_value = 20,
           .min = 1,
           .max = 10'000},
          "COUNT"};
}

std::optional<std::string> BuiltinCall::text(std::string_view name) const {
  const Json& value = member(arguments, name);
  // Models fill in "" for what they mean to leave out.
  if (!value.is_string() || (caller == Caller::agent && text_member(arguments, name).empty()))
    return std::nullopt;
  return value.get<std::string>();
}

Strings BuiltinCall::list(std::string_view name) const {
  const Json& value = member(arguments, name);
  return value.is_array() ? value.get<Strings>() : Strings();
}

bool BuiltinCall::is_set(std::string_view name) const { return member(arguments, name) == true; }

Op Builtin::tool(Caller caller) const {
  Op op{.name = builtin_prefix + name, .description = description, .grants = {.effect = effect}};
  std::ranges::replace(op.name, ' ', '_');
  for (const auto& parameter : parameters) {
    if (caller != Caller::agent || !parameter.owner_only) op.arguments.push_back(parameter.argument);
  }
  return op;
}

Builtin BuiltinRow::make() const {
  Builtin builtin = define();
  builtin.name = name;
  if (builtin.description.empty()) builtin.description = summary;
  return builtin;
}

std::span<const BuiltinRow> builtin_table() { return builtin_rows; }

std::vector<Builtin> builtins_for(Audience audience) {
  std::vector<Builtin> builtins;
  for (const auto& row : builtin_rows) {
    if (row.audience >= audience) builtins.push_back(row.make());
  }
  return builtins;
}

CallResult call_builtin(const Builtin& builtin, BuiltinCall call) {
  const Op tool = builtin.tool(call.caller);
  if (builtin.takes_op) call.op_arguments = take_op_arguments(call.arguments);
  auto valid = validate(tool, call.arguments, {});
  if (!valid && builtin.takes_op) valid.error().hint += "; the op's own go into the object `arguments`";
  if (!valid && call.caller == Caller::agent)
    return refuse_call(call.toolbox, tool.name, valid.error(), call.settings);
  auto answer = valid.and_then([&](const Arguments& arguments) {
    call.arguments = arguments.values();
    return builtin.run(call);
  });
  CallResult result = answer ? std::move(*answer) : CallResult::from(answer.error());
  if (result.op.empty()) result.op = builtin.name;
  return result;
}

CallResult fit_list(const BuiltinCall& call, CallResult result, const char* key) {
  if (call.caller != Caller::agent || !result.data) return result;
  auto& items = (*result.data)[key].get_ref<Json::array_t&>();
  std::size_t kept = 0;
  for (std::size_t size = 0; kept < items.size(); ++kept) {
    size += dump_json(items[kept]).size() + 1;
    if (size > default_max_output && kept > 0) break;
  }
  if (kept < items.size()) result.notes.push_back(fmt::format("{} more did not fit", items.size() - kept));
  items.resize(kept);
  return result;
}

}  // namespace opkit
