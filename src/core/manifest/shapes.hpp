#pragma once

#include "core/manifest/document.hpp"

// The JSON Schemas (draft 7) of the values that keys take.
namespace opkit::toml_reader::shape {

inline Json any() { return Json::object(); }
inline Json text() { return {{"type", "string"}}; }
inline Json boolean() { return {{"type", "boolean"}}; }
inline Json number() { return {{"type", "number"}}; }
inline Json count() { return {{"type", "integer"}, {"minimum", 1}}; }
inline Json any_table() { return {{"type", "object"}}; }
/// A number, or a string with a unit.
inline Json quantity() { return {{"type", Json::array({"string", "number"})}}; }

inline Json integer(int least, int most) {
  return {{"type", "integer"}, {"minimum", least}, {"maximum", most}};
}
inline Json one_of(const Strings& words) { return {{"type", "string"}, {"enum", words}}; }
inline Json list_of(Json item) { return {{"type", "array"}, {"items", std::move(item)}}; }
/// A table with any keys.
inline Json table_of(Json value) { return {{"type", "object"}, {"additionalProperties", std::move(value)}}; }
/// Of two schemas with no type in common. As one schema they give clearer errors than under `anyOf`.
inline Json either(Json one, const Json& other) {
  if (one.contains("enum") || other.contains("enum"))
    return {{"anyOf", Json::array({std::move(one), other})}};
  Json types = Json::array();
  for (const auto& type : one.at("type")) types.push_back(type);
  for (const auto& type : other.at("type")) types.push_back(type);
  one.update(other);
  one["type"] = std::move(types);
  return one;
}
/// One of the schema's `definitions`.
inline Json defined(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }

inline Json texts() { return list_of(text()); }
inline Json text_or_texts() { return either(text(), texts()); }
inline Json table_of_texts() { return table_of(text()); }

/// A table with just these keys.
template <class Keys>
Json table(const Keys& keys, const Strings& required = {}) {
  Json properties = Json::object();
  for (const auto& key : keys) {
    Json property{{"description", key.help}};
    if (key.shape != nullptr) property.update(key.shape());
    properties[std::string(key.name)] = std::move(property);
  }
  Json schema{{"type", "object"}, {"properties", std::move(properties)}, {"additionalProperties", false}};
  if (!required.empty()) schema["required"] = required;
  return schema;
}

}  // namespace opkit::toml_reader::shape
