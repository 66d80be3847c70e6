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

// Each function below binds every member of its struct by name, so a new member does not compile until it
// is dealt with here. Stored trust and evidence depend on these bytes: keep the order, and omit defaults.
Json word_rule_definition(const WordRule& rule) {
  const auto& [commands, flags, operands, except, abbreviated, approval] = rule;
  Json json = Json::object();
  put_setting(json, "commands", commands);
  put_setting(json, "flags", flags);
  put_setting(json, "operands", operands);
  put_setting(json, "except", except);
  put_setting(json, "abbreviated", abbreviated);
  put_setting(json, "approval", approval);
  return json;
}

Json argument_definition(const Argument& argument) {
  const auto& [name, description, type, default_value, optional, list, choices, pattern, min, max, max_length,
               flag, allow_dash, allow, fields, map] = argument;
  Json json = Json::object();
  if (type != ArgumentType::string) json["type"] = name_of(type);
  put_setting(json, "description", description);
  put_setting(json, "default", default_value);
  put_setting(json, "optional", optional);
  put_setting(json, "list", list);
  put_setting(json, "choices", choices);
  put_setting(json, "pattern", pattern);
  put_setting(json, "min", min);
  put_setting(json, "max", max);
  put_setting(json, "max_length", max_length);
  put_setting(json, "flag", flag);
  put_setting(json, "allow_dash", allow_dash);
  for (const auto& field : fields) json["fields"][field.name] = argument_definition(field);
  put_setting(json, "map", map);
  for (const auto& rule : allow) json["allow"].push_back(word_rule_definition(rule));
  return json;
}

void put_grants(Json& json, const Grants& grants) {
  const auto& [effect, writable, readable, network, hosts, sockets, pass_env, secrets, sandbox, shared,
               publish] = grants;
  if (effect != Effect::read) json["effect"] = name_of(effect);
  put_setting(json, "write", writable);
  put_setting(json, "read", readable);
  put_setting(json, "network", hosts);
  put_setting(json, "network", network);
  put_setting(json, "sockets", sockets);
  put_setting(json, "pass_env", pass_env);
  put_setting(json, "secrets", secrets);
  if (!sandbox) json["sandbox"] = false;
  put_setting(json, "shared", shared);
  put_setting(json, "publish", publish);
}

Json limits_definition(const Limits& limits) {
  const auto& [memory, processes, temp] = limits;
  Json json;
  put_setting(json, "memory", memory);
  put_setting(json, "processes", processes);
  put_setting(json, "temp", temp);
  return json;
}

Json example_definition(const Example& example) {
  const auto& [description, args, expect] = example;
  Json json = Json::object();
  put_setting(json, "description", description);
  if (!args.empty()) json["args"] = args;
  if (expect.is_object()) json.update(expect);
  return json;
}

}  // namespace

std::string_view name_of(Effect effect) {
  constexpr std::array<std::string_view, 3> names{"read", "write", "destructive"};
  return names.at(static_cast<std::size_t>(effect));
}

std::string_view name_of(ArgumentType type) {
  constexpr std::array<std::string_view, 6> names{"string", "integer", "number", "boolean", "path", "object"};
  return names.at(static_cast<std::size_t>(type));
}

std::string_view name_of(OutputFormat format) {
  constexpr std::array<std::string_view, 4> names{"text", "json", "jsonl", "image"};
  return names.at(static_cast<std::size_t>(format));
}

std::string_view name_of(RemoteAccess access) {
  constexpr std::array<std::string_view, 3> names{"none", "see", "reach"};
  return names.at(static_cast<std::size_t>(access));
}

Json definition_json(const Op& op) {
  // Left out: `handler` is code, and `origin` and `editable` only say where the op is defined.
  const auto& [name, description, arguments, run, also_named, handler, grants, limits, env, stdin_template,
               cwd, timeout, max_output, output, output_schema, exit_codes, must_print, must_not_print, check,
               needs, examples, stands_for, remotes, origin, editable] = op;
  Json json{{"name", name}, {"description", description}};
  for (const auto& group : run) json["run"].push_back(group.size() == 1 ? Json(group.front()) : Json(group));
  for (const auto& argument : arguments) json["args"][argument.name] = argument_definition(argument);
  put_setting(json, "also_named", also_named);
  put_grants(json, grants);
  put_setting(json, "limits", limits_definition(limits));
  put_setting(json, "env", env);
  put_setting(json, "stdin", stdin_template);
  put_setting(json, "cwd", cwd);
  if (timeout) json["timeout"] = format_duration(*timeout);
  if (max_output != default_max_output) json["max_output"] = max_output;
  if (output != OutputFormat::text) json["output"] = name_of(output);
  put_setting(json, "output_schema", output_schema);
  for (const auto& [code, outcome] : exit_codes) json["exit"][std::to_string(code)] = traits(outcome).name;
  put_setting(json, "must_print", must_print);
  put_setting(json, "must_not_print", must_not_print);
  put_setting(json, "check", check);
  if (!needs.empty()) json["needs"] = needs;
  for (const auto& example : examples) json["example"].push_back(example_definition(example));
  put_setting(json, "stands_for", stands_for);
  if (remotes != RemoteAccess::none) json["remotes"] = name_of(remotes);
  return json;
}

}  // namespace opkit
