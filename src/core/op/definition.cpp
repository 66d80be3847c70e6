#include "core/op/definition.hpp"

#include <array>

#include "core/base/units.hpp"

namespace opkit {
namespace {

// An empty or false setting is its key's default.
template <class Value>
void put_setting(Json& object, const char* key, const Value& value) {
  if (value != Value{}) object[key] = value;
}

template <class Value>
void put_setting(Json& object, const char* key, const std::optional<Value>& value) {
  if (value) object[key] = *value;
}

Json argument_definition(const Argument& argument) {
  Json json = Json::object();
  if (argument.type != ArgumentType::string) json["type"] = name_of(argument.type);
  put_setting(json, "description", argument.description);
  put_setting(json, "default", argument.default_value);
  put_setting(json, "optional", argument.optional);
  put_setting(json, "list", argument.list);
  put_setting(json, "choices", argument.choices);
  put_setting(json, "pattern", argument.pattern);
  put_setting(json, "min", argument.min);
  put_setting(json, "max", argument.max);
  put_setting(json, "max_length", argument.max_length);
  put_setting(json, "flag", argument.flag);
  put_setting(json, "allow_dash", argument.allow_dash);
  return json;
}

void put_grants(Json& json, const Grants& grants) {
  if (grants.effect != Effect::read) json["effect"] = name_of(grants.effect);
  put_setting(json, "write", grants.write);
  put_setting(json, "read", grants.read);
  put_setting(json, "network", grants.hosts);
  put_setting(json, "network", grants.network);
  put_setting(json, "sockets", grants.sockets);
  put_setting(json, "pass_env", grants.pass_env);
  put_setting(json, "secrets", grants.secrets);
  if (!grants.sandbox) json["sandbox"] = false;
}

Json limits_definition(const Limits& limits) {
  Json json;
  put_setting(json, "memory", limits.memory);
  put_setting(json, "processes", limits.processes);
  put_setting(json, "temp", limits.temp);
  return json;
}

Json example_definition(const Example& example) {
  Json json = Json::object();
  put_setting(json, "description", example.description);
  if (!example.args.empty()) json["args"] = example.args;
  if (example.expect.is_object()) json.update(example.expect);
  return json;
}

}  // namespace

std::string_view name_of(Effect effect) {
  constexpr std::array<std::string_view, 3> names{"read", "write", "destructive"};
  return names.at(static_cast<std::size_t>(effect));
}

std::string_view name_of(ArgumentType type) {
  constexpr std::array<std::string_view, 5> names{"string", "integer", "number", "boolean", "path"};
  return names.at(static_cast<std::size_t>(type));
}

std::string_view name_of(OutputFormat format) {
  constexpr std::array<std::string_view, 3> names{"text", "json", "jsonl"};
  return names.at(static_cast<std::size_t>(format));
}

Json definition_json(const Op& op) {
  Json json{{"name", op.name}, {"description", op.description}};
  for (const auto& group : op.run)
    json["run"].push_back(group.size() == 1 ? Json(group.front()) : Json(group));
  for (const auto& argument : op.arguments) json["args"][argument.name] = argument_definition(argument);
  put_setting(json, "also_named", op.also_named);
  put_grants(json, op.grants);
  put_setting(json, "limits", limits_definition(op.limits));
  put_setting(json, "env", op.env);
  put_setting(json, "stdin", op.stdin_template);
  put_setting(json, "cwd", op.cwd);
  if (op.timeout) json["timeout"] = format_duration(*op.timeout);
  if (op.max_output != default_max_output) json["max_output"] = op.max_output;
  if (op.output != OutputFormat::text) json["output"] = name_of(op.output);
  for (const auto& [code, outcome] : op.exit) json["exit"][std::to_string(code)] = traits(outcome).name;
  put_setting(json, "check", op.check);
  if (!op.needs.empty()) json["needs"] = op.needs;
  for (const auto& example : op.examples) json["example"].push_back(example_definition(example));
  return json;
}

}  // namespace opkit
