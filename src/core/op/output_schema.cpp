#include "core/op/output_schema.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/op/arguments.hpp"
#include "core/op/expand.hpp"
#include "core/op/names.hpp"

namespace opkit {
namespace {

using Violation = std::optional<std::string>;

// JSON has no NaN or infinity, so they are written as null.
bool is_written_as_null(const Json& value) {
  return value.is_null() || (value.is_number_float() && !std::isfinite(value.get<double>()));
}

bool has_json_type(const Json& value, std::string_view type) {
  if (is_written_as_null(value)) return type == "null";
  if (type != "integer") return type == value.type_name();
  return value.is_number() && std::trunc(value.get<double>()) == value.get<double>();
}

Violation must_be(std::string_view rule, const Json& value) {
  std::string shown = value.is_array() ? "a list" : "an object";
  if (value.is_primitive())
    shown = value.is_string() ? in_quotes(value.get<std::string>()) : dump_json(value);
  if (is_written_as_null(value) && !value.is_null()) shown = "infinity or NaN";
  return fmt::format(" must be {}, not {}", rule, shown);
}

// As jq would name it.
std::string step_to(const std::string& key) {
  return is_identifier(lower_case(key)) ? '.' + key
                                        : fmt::format("[{}]", dump_json(utf8_head(key, longest_quote)));
}

std::string shape_in_words(const Json& schema);
Violation violation_within(const Json& schema, const Json& value);

// A check gets its keyword's value, the schema around it, and the value to check.

Violation check_type(const Json& types, const Json& /*schema*/, const Json& value) {
  // Iterating over a single value visits that value.
  for (const auto& type : types) {
    if (has_json_type(value, type.get_ref<const std::string&>())) return std::nullopt;
  }
  return must_be(
      "of type " + (types.is_array() ? join(types.get<Strings>(), " or ") : types.get<std::string>()), value);
}

Violation check_enum(const Json& choices, const Json& /*schema*/, const Json& value) {
  if (std::ranges::any_of(choices, [&](const Json& choice) { return same_json(choice, value); }))
    return std::nullopt;
  return must_be(fmt::format("one of {}", utf8_head(dump_json(choices), 2 * longest_quote)), value);
}

Violation check_const(const Json& wanted, const Json& /*schema*/, const Json& value) {
  return same_json(wanted, value) ? std::nullopt
                                  : must_be(utf8_head(dump_json(wanted), longest_quote), value);
}

template <bool Lower, bool Exclusive>
Violation check_bound(const Json& bound, const Json& /*schema*/, const Json& value) {
  if (!has_json_type(value, "number")) return std::nullopt;
  const bool is_below = is_less(value, bound);
  const bool is_above = is_less(bound, value);
  const bool is_inside = Lower ? is_above : is_below;
  if (is_inside || (!Exclusive && !is_below && !is_above)) return std::nullopt;
  constexpr std::array<std::string_view, 4> words{"at most", "below", "at least", "above"};
  return must_be(fmt::format("{} {}", words[(Lower ? 2 : 0) + (Exclusive ? 1 : 0)], dump_json(bound)), value);
}

template <Json::value_t Type, bool Lower>
Violation check_size(const Json& bound, const Json& /*schema*/, const Json& value) {
  if (value.type() != Type) return std::nullopt;
  const auto size = value.is_string() ? count_characters(value.get_ref<const std::string&>()) : value.size();
  const auto limit = bound.get<std::size_t>();
  if (Lower ? size >= limit : size <= limit) return std::nullopt;
  return fmt::format(" must have at {} {}, not {}", Lower ? "least" : "most",
                     counted(limit, value.is_string() ? "character" : "item"), size);
}

// Unlike an argument's pattern, it may match anywhere.
Violation check_search(const Json& pattern, const Json& /*schema*/, const Json& value) {
  const auto& text = pattern.get_ref<const std::string&>();
  if (!value.is_string() || check_pattern({.pattern = "(?s:.*)(?:" + text + ")(?s:.*)"}, value))
    return std::nullopt;
  return must_be("a match of " + in_quotes(text), value);
}

Violation check_items(const Json& items, const Json& /*schema*/, const Json& value) {
  for (std::size_t at = 0; value.is_array() && at < value.size(); ++at) {
    if (const auto found = violation_within(items, value[at])) return fmt::format("[{}]{}", at, *found);
  }
  return std::nullopt;
}

Violation check_required(const Json& names, const Json& /*schema*/, const Json& value) {
  for (const auto& name : names) {
    const auto& key = name.get_ref<const std::string&>();
    if (value.is_object() && !value.contains(key)) return step_to(key) + " is missing";
  }
  return std::nullopt;
}

Violation check_properties(const Json& properties, const Json& /*schema*/, const Json& value) {
  for (const auto& [key, property] : properties.get_ref<const Json::object_t&>()) {
    const auto held = value.find(key);
    if (held == value.end()) continue;
    if (const auto found = violation_within(property, *held)) return step_to(key) + *found;
  }
  return std::nullopt;
}

Violation check_other_properties(const Json& others, const Json& schema, const Json& value) {
  if (!value.is_object()) return std::nullopt;
  const Json& named = member(schema, "properties");
  for (const auto& [key, held] : value.get_ref<const Json::object_t&>()) {
    if (named.contains(key)) continue;
    if (const auto found = violation_within(others, held)) return step_to(key) + *found;
  }
  return std::nullopt;
}

Violation check_any_of(const Json& forms, const Json& schema, const Json& value) {
  if (std::ranges::any_of(forms, [&](const Json& form) { return !violation_within(form, value); }))
    return std::nullopt;
  return must_be(utf8_head(shape_in_words(schema), 2 * longest_quote), value);
}

/// What a keyword's own value must be.
struct KeywordValue {
  std::string_view words;
  bool (*fits)(const Json&);
};

bool is_type_name(const Json& name) {
  return name.is_string() && is_one_of(name.get<std::string>(),
                                       {"string", "integer", "number", "boolean", "array", "object", "null"});
}

constexpr KeywordValue any_value{"anything", [](const Json&) { return true; }};
constexpr KeywordValue a_text{"a string", [](const Json& v) { return v.is_string(); }};
constexpr KeywordValue a_number{"a number", [](const Json& v) { return has_json_type(v, "number"); }};
constexpr KeywordValue a_count{"a count", [](const Json& v) { return v.is_number_integer() && v >= 0; }};
constexpr KeywordValue a_table{"a table", [](const Json& v) { return v.is_object(); }};
constexpr KeywordValue a_list{"a list that is not empty",
                              [](const Json& v) { return v.is_array() && !v.empty(); }};
constexpr KeywordValue some_names{"a list of names", [](const Json& v) {
                                    return v.is_array() && std::ranges::all_of(v, &Json::is_string);
                                  }};
constexpr KeywordValue some_types{
    "string, integer, number, boolean, array, object, null or a list of those",
    [](const Json& v) { return !v.is_object() && !v.empty() && std::ranges::all_of(v, is_type_name); }};
constexpr KeywordValue a_pattern{"a pattern in RE2 syntax", [](const Json& v) {
                                   return v.is_string() && pattern_problem(v.get<std::string>()).empty();
                                 }};

struct Keyword {
  enum class Holds : std::uint8_t { no_schema, one_schema, schemas };
  std::string_view name;
  KeywordValue value;
  Violation (*check)(const Json& stated, const Json& schema, const Json& value) = nullptr;
  Holds holds = Holds::no_schema;
};

constexpr auto keywords = std::to_array<Keyword>({
    {"type", some_types, check_type},
    {"properties", a_table, check_properties, Keyword::Holds::schemas},
    {"required", some_names, check_required},
    {"items", any_value, check_items, Keyword::Holds::one_schema},
    {"additionalProperties", any_value, check_other_properties, Keyword::Holds::one_schema},
    {"anyOf", a_list, check_any_of, Keyword::Holds::schemas},
    {"enum", a_list, check_enum},
    {"const", any_value, check_const},
    {"minimum", a_number, check_bound<true, false>},
    {"maximum", a_number, check_bound<false, false>},
    {"exclusiveMinimum", a_number, check_bound<true, true>},
    {"exclusiveMaximum", a_number, check_bound<false, true>},
    {"minLength", a_count, check_size<Json::value_t::string, true>},
    {"maxLength", a_count, check_size<Json::value_t::string, false>},
    {"minItems", a_count, check_size<Json::value_t::array, true>},
    {"maxItems", a_count, check_size<Json::value_t::array, false>},
    {"pattern", a_pattern, check_search},
    // These ask nothing of a value.
    {"description", a_text},
    {"title", a_text},
    {"default", any_value},
    {"examples", a_list},
    {"$comment", a_text},
    {"$schema", a_text},
});

const Keyword* keyword_named(std::string_view name) {
  const auto* found = std::ranges::find(keywords, name, &Keyword::name);
  return found == keywords.end() ? nullptr : found;
}

// The text starts with the path from `value` to the place.
Violation violation_within(const Json& schema, const Json& value) {
  if (schema.is_boolean() && !schema.get<bool>()) return " is not allowed";
  if (!schema.is_object()) return std::nullopt;
  for (const auto& [name, stated] : schema.get_ref<const Json::object_t&>()) {
    const Keyword* keyword = keyword_named(name);
    if (keyword == nullptr || keyword->check == nullptr) continue;
    if (auto found = keyword->check(stated, schema, value)) return found;
  }
  return std::nullopt;
}

std::optional<Flaw> find_schema_flaw(const Json& schema, const std::string& key) {
  if (schema.is_boolean()) return std::nullopt;
  if (!schema.is_object()) return Flaw{key, key + " is not a schema", R"(write { type = "string" })"};
  for (const auto& [name, stated] : schema.get_ref<const Json::object_t&>()) {
    const std::string place = key + '.' + printable(name);
    const Keyword* keyword = keyword_named(name);
    if (keyword == nullptr) {
      return Flaw{place, fmt::format("opkit cannot check the keyword {}", in_quotes(name)),
                  name_hint(name, names_of(keywords), "keywords")};
    }
    if (!keyword->value.fits(stated))
      return Flaw{place, place + " has a wrong value", fmt::format("give {}", keyword->value.words)};
    if (keyword->holds == Keyword::Holds::one_schema) {
      if (auto flaw = find_schema_flaw(stated, place)) return flaw;
    } else if (keyword->holds == Keyword::Holds::schemas) {
      for (const auto& inner : stated.items()) {
        if (auto flaw = find_schema_flaw(inner.value(), place + '.' + printable(inner.key()))) return flaw;
      }
    }
  }
  return std::nullopt;
}

void make_portable(Json& schema) {
  if (!schema.is_object()) return;
  schema.erase("pattern");
  schema.erase("$schema");  // Only a root may have it.
  for (auto& [name, stated] : schema.get_ref<Json::object_t&>()) {
    const Keyword* keyword = keyword_named(name);
    if (keyword == nullptr || keyword->holds == Keyword::Holds::no_schema) continue;
    if (keyword->holds == Keyword::Holds::one_schema) {
      make_portable(stated);
    } else {
      std::ranges::for_each(stated, make_portable);
    }
  }
}

std::string object_in_words(const Json& schema) {
  Strings parts;
  const Json& required = member(schema, "required");
  for (const auto& property : member(schema, "properties").items()) {
    const bool always = std::find(required.begin(), required.end(), Json(property.key())) != required.end();
    const std::string& description = text_member(property.value(), "description");
    parts.push_back(fmt::format("{}{}: {}{}", property.key(), always ? "" : "?",
                                shape_in_words(property.value()),
                                description.empty() ? "" : " (" + description + ')'));
  }
  if (const Json& others = member(schema, "additionalProperties"); others.is_object())
    parts.push_back("KEY: " + shape_in_words(others));
  return parts.empty() ? "object" : '{' + join(parts, ", ") + '}';
}

std::string shape_in_words(const Json& schema) {
  if (schema.contains("const")) return dump_json(schema["const"]);
  Strings forms;
  for (const auto& choice : member(schema, "enum")) forms.push_back(dump_json(choice));
  for (const auto& form : member(schema, "anyOf")) forms.push_back(shape_in_words(form));
  if (!forms.empty()) return join(forms, " | ");
  for (const auto& type : member(schema, "type")) {
    if (type == "array") {
      forms.push_back('[' + shape_in_words(member(schema, "items")) + ']');
    } else {
      forms.push_back(type == "object" ? object_in_words(schema) : type.get<std::string>());
    }
  }
  if (!forms.empty()) return join(forms, " | ");
  return schema.contains("properties") ? object_in_words(schema) : "any";
}

}  // namespace

std::optional<Flaw> find_output_schema_flaw(const Op& op) {
  if (op.output_schema.is_null()) return std::nullopt;
  if (!op.handler && op.output != OutputFormat::json && op.output != OutputFormat::jsonl)
    return Flaw{"output_schema", "only JSON output can have a schema", R"(set output = "json" or "jsonl")"};
  return find_schema_flaw(op.output_schema, "output_schema");
}

std::optional<std::string> find_violation(const Json& schema, const Json& value) {
  auto found = violation_within(schema, value);
  if (found && found->starts_with(' ')) found->insert(0, "the value");
  if (found && found->starts_with('[')) found->insert(0, ".");
  return found;
}

Json data_schema(const Op& op) {
  if (op.output != OutputFormat::jsonl || op.handler || op.output_schema.is_null()) return op.output_schema;
  return {{"type", "array"}, {"items", op.output_schema}};
}

Json portable_data_schema(const Op& op) {
  Json schema = data_schema(op);
  make_portable(schema);
  return schema;
}

std::string result_in_words(const Op& op) {
  Strings parts;
  if (!op.output_schema.is_null()) parts.push_back(shape_in_words(data_schema(op)));
  if (op.output == OutputFormat::image) parts.emplace_back("an image");
  return join(parts, " and ");
}

}  // namespace opkit
