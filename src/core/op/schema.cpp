#include "core/op/schema.hpp"

#include <algorithm>
#include <array>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/op/arguments.hpp"
#include "core/op/definition.hpp"
#include "core/op/fields.hpp"

namespace opkit {
namespace {

// Bare where that cannot be misread.
std::string setting_in_words(const Json& value) {
  if (value.is_number()) return number_text(value);
  if (!value.is_string()) return dump_json(value);
  const auto& text = value.get_ref<const std::string&>();
  const bool bare = !text.empty() && text.find_first_of(" ,;\"\t\n") == std::string::npos;
  return bare ? printable(text) : dump_json(value);
}

// JSON Schema has JavaScript's patterns, and a host may refuse a whole tool for one that it cannot read.
bool is_portable_pattern(std::string_view pattern) {
  for (auto at = pattern.find('\\'); at != std::string_view::npos; at = pattern.find('\\', at + 2)) {
    if (!contains(R"(dDwWsSbBnrt^$\.*+?()[]{}|/)", pattern.substr(at + 1, 1))) return false;
  }
  for (auto at = pattern.find("(?"); at != std::string_view::npos; at = pattern.find("(?", at + 2)) {
    if (pattern.substr(at + 2, 1) != ":") return false;
  }
  constexpr std::array<std::string_view, 3> re2_only{"[:", "[]", "[^]"};
  return std::ranges::none_of(re2_only, [&](std::string_view part) { return contains(pattern, part); });
}

Json object_schema(const std::vector<Argument>& arguments);

Json item_schema(const Argument& argument) {
  if (!argument.fields.empty()) return object_schema(argument.fields);
  Json schema = Json::object();
  schema["type"] = name_of(argument.type == ArgumentType::path ? ArgumentType::string : argument.type);
  if (!argument.choices.empty()) schema["enum"] = argument.choices;
  if (!argument.min.is_null()) schema["minimum"] = argument.min;
  if (!argument.max.is_null()) schema["maximum"] = argument.max;
  if (argument.max_length) schema["maxLength"] = *argument.max_length;
  if (!argument.pattern.empty() && is_portable_pattern(argument.pattern)) {
    schema["pattern"] = "^(?:" + argument.pattern + ")$";
  }
  return schema;
}

std::string schema_description(const Argument& argument) {
  Strings notes;
  if (argument.type == ArgumentType::path) {
    notes.emplace_back(argument.list || argument.map ? "paths in the workspace" : "a path in the workspace");
  }
  if (auto limits = limits_in_words(argument); !limits.empty()) notes.push_back(std::move(limits));
  if (notes.empty()) return argument.description;
  if (argument.description.empty()) return join(notes, "; ");
  return fmt::format("{} ({})", argument.description, join(notes, "; "));
}

Json property_schema(const Argument& argument) {
  Json schema = item_schema(argument);
  if (argument.list) {
    schema = Json{{"type", "array"}, {"items", std::move(schema)}};
    if (argument.required() && !argument.map) schema["minItems"] = 1;
  }
  if (argument.map) schema = Json{{"type", "object"}, {"additionalProperties", std::move(schema)}};
  if (auto words = schema_description(argument); !words.empty()) schema["description"] = std::move(words);
  if (!argument.default_value.is_null()) schema["default"] = argument.default_value;
  return schema;
}

Json object_schema(const std::vector<Argument>& arguments) {
  Json properties = object_for(arguments.size());
  Json required = Json::array();
  for (const auto& argument : arguments) {
    properties[argument.name] = property_schema(argument);
    if (argument.required()) required.push_back(argument.name);
  }
  Json schema{{"type", "object"}, {"properties", std::move(properties)}};
  if (!required.empty()) schema["required"] = std::move(required);
  schema["additionalProperties"] = false;
  return schema;
}

}  // namespace

std::string range_in_words(const Argument& argument) {
  if (argument.min.is_null()) return argument.max.is_null() ? "" : "at most " + number_text(argument.max);
  if (argument.max.is_null()) return "at least " + number_text(argument.min);
  return number_text(argument.min) + " to " + number_text(argument.max);
}

std::string choices_in_words(const Argument& argument) {
  Strings choices(argument.choices.size());
  std::ranges::transform(argument.choices, choices.begin(), setting_in_words);
  return choices.empty() ? "" : "one of " + join(choices, ", ");
}

std::string limits_in_words(const Argument& argument) {
  Strings parts{choices_in_words(argument), range_in_words(argument)};
  if (argument.max_length) parts.push_back("at most " + counted(*argument.max_length, "character"));
  if (!argument.pattern.empty()) parts.push_back("matches " + printable(argument.pattern));
  if (!argument.default_value.is_null())
    parts.push_back("default " + setting_in_words(argument.default_value));
  std::erase(parts, "");
  return join(parts, "; ");
}

std::string type_in_words(const Argument& argument) {
  const auto type = name_of(argument.type);
  if (argument.map)
    return fmt::format("an object with any keys and {}{}s as values", argument.list ? "lists of " : "", type);
  if (argument.list) return fmt::format("a list of {}s", type);
  return fmt::format("{} {}", type.starts_with('i') || type.starts_with('o') ? "an" : "a", type);
}

std::string argument_in_words(const Argument& argument) {
  Strings fields;
  for (const auto& field : argument.fields)
    fields.push_back(field.required() ? field.name : '[' + field.name + ']');
  Strings facts{fields.empty() ? "" : "with " + join(fields, ", "), limits_in_words(argument)};
  std::erase(facts, "");
  return facts.empty() ? type_in_words(argument)
                       : fmt::format("{} ({})", type_in_words(argument), join(facts, "; "));
}

std::vector<FieldInWords> fields_in_words(const Argument& argument) {
  std::vector<FieldInWords> all;
  for (const auto& field : argument.fields) {
    Strings facts{type_in_words(field), field.required() ? "required" : "", limits_in_words(field)};
    std::erase(facts, "");
    all.push_back(
        {field.name, std::string(trim(fmt::format("{} ({})", field.description, join(facts, "; "))))});
    const std::string prefix =
        fmt::format("{}{}{}.", field.name, field.map ? ".*" : "", field.list ? "[]" : "");
    for (auto& inner : fields_in_words(field)) all.push_back({prefix + inner.path, std::move(inner.words)});
  }
  return all;
}

Json input_schema(const Op& op) { return object_schema(op.arguments); }

}  // namespace opkit
