// The parts of opkit/function.hpp that are no templates.
#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "opkit/function.hpp"

namespace opkit::detail {
namespace {

// The schema of the items within any lists and maps.
Json& innermost(Json& schema) {
  for (const char* keyword : {"items", "additionalProperties"}) {
    if (schema.contains(keyword)) return innermost(schema[keyword]);
  }
  return schema;
}

void describe_properties(Json& schema, const std::string& owner, const std::vector<Argument>& fields,
                         Misdeclaration& fault) {
  for (const auto& field : fields) {
    if (!member(innermost(schema), "properties").contains(field.name)) {
      refuse_fields(owner, {field}, fault);
      continue;
    }
    Json& property = innermost(schema)["properties"][field.name];
    if (!field.description.empty()) property["description"] = field.description;
    if (!field.default_value.is_null())
      fault.message = "a result has no default for " + in_quotes(field.name);
    Json& item = innermost(property);
    if (!field.min.is_null()) item["minimum"] = field.min;
    if (!field.max.is_null()) item["maximum"] = field.max;
    if (field.max_length) item["maxLength"] = *field.max_length;
    if (!field.pattern.empty()) item["pattern"] = "^(?:" + field.pattern + ")$";
    if (!field.choices.empty()) item["enum"] = field.choices;
    describe_properties(property, field.name, field.fields, fault);
  }
}

}  // namespace

Json schema_of_type(const char* type, bool or_null) {
  return {{"type", or_null ? Json::array({type, "null"}) : Json(type)}};
}

Json schema_of_enum(const std::vector<std::string>& names) { return {{"type", "string"}, {"enum", names}}; }

Json schema_of_container(const char* type, const char* keyword, Json items) {
  return items.is_null() ? Json() : Json{{"type", type}, {keyword, std::move(items)}};
}

Json schema_or_null(Json schema) {
  if (!member(schema, "type").is_string()) return schema;
  schema["type"] = Json::array({schema["type"], "null"});
  if (schema.contains("enum")) schema["enum"].push_back(nullptr);
  return schema;
}

void add_property(Json& schema, std::string_view member, Json property, bool required) {
  const std::string name = name_in_json(member);
  schema["properties"][name] = property.is_null() ? Json::object() : std::move(property);
  if (required) schema["required"].push_back(name);
}

// The keys are known to differ. A search for each would take quadratic time.
void add_member(Json& object, std::string key, Json value) {
  constexpr std::size_t usual_members = 8;
  auto& members = object.get_ref<Json::object_t&>();
  if (members.empty()) members.reserve(usual_members);
  members.emplace_back(std::move(key), std::move(value));
}

const Json* find_member(const Json& object, const std::string& name) {
  const Json& found = member(object, name);
  return found.is_null() ? nullptr : &found;
}

Argument take_field(std::vector<Argument>& stated, std::string_view member) {
  Argument field{.name = name_in_json(member)};
  if (const auto found = std::ranges::find(stated, field.name, &Argument::name); found != stated.end()) {
    field = std::move(*found);
    stated.erase(found);
  }
  return field;
}

void refuse_fields(const std::string& owner, const std::vector<Argument>& stated, Misdeclaration& fault) {
  if (stated.empty()) return;
  fault.message = fmt::format("{} has no described member {}, or it is given twice", owner,
                              in_quotes(stated.front().name));
}

void set_enumerators(Argument& argument, const std::vector<std::string>& names, Misdeclaration& fault) {
  for (const auto& choice : argument.choices) {
    if (choice.is_string() && std::ranges::count(names, choice.get<std::string>()) > 0) continue;
    fault.message = fmt::format("the enum of {} has no value {}", argument.name, dump_json(choice));
  }
  if (argument.choices.empty()) argument.choices.assign(names.begin(), names.end());
}

void set_initial_value(Argument& field, Json initial, const Json& of_type) {
  if (field.default_value.is_null() && initial != of_type) field.default_value = std::move(initial);
}

void describe_result_fields(Op& op, const std::vector<Argument>& fields) {
  Misdeclaration fault;
  describe_properties(op.output_schema, "the result", fields, fault);
  if (!fault.message.empty()) op.handler = std::move(fault);
}

}  // namespace opkit::detail
