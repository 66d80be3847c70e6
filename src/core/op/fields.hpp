#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "opkit/op.hpp"

// Arguments and the fields of their objects form a tree.
namespace opkit {

inline constexpr std::size_t max_object_depth = 8;

/// Null where there is none of that name.
inline const Argument* argument_named(const std::vector<Argument>& arguments, std::string_view name) {
  const auto found = std::ranges::find(arguments, name, &Argument::name);
  return found == arguments.end() ? nullptr : &*found;
}

/// Whether its value is an array. With `map`, `list` describes the map's values.
inline bool is_array(const Argument& argument) { return argument.list && !argument.map; }

/// Whether its value, or each item of it, is a JSON object.
inline bool is_structured(const Argument& argument) {
  return argument.map || argument.type == ArgumentType::object;
}

/// Whether the caller chooses the keys: in a map, and in an object that declares no fields.
inline bool has_open_keys(const Argument& argument) {
  return argument.map || (argument.type == ArgumentType::object && argument.fields.empty());
}

/// How many of these arguments, and of their fields at any depth, pass `test`.
template <class Test>
std::size_t count_with_fields(const std::vector<Argument>& arguments, const Test& test) {
  std::size_t count = 0;
  for (const auto& argument : arguments)
    count += (test(argument) ? 1U : 0U) + count_with_fields(argument.fields, test);
  return count;
}

/// Calls `visit(argument, value)` for each argument and field that validated `values` hold, and for each
/// value of a map. A list is one value.
template <class Values, class Visit>
void visit_values(const std::vector<Argument>& arguments, Values& values, const Visit& visit) {
  const auto enter = [&](const Argument& argument, Values& value) {
    visit(argument, value);
    if (argument.fields.empty()) return;
    if (!argument.list) return visit_values(argument.fields, value, visit);
    for (auto& item : value) visit_values(argument.fields, item, visit);
  };
  for (const auto& argument : arguments) {
    const auto found = values.find(argument.name);
    if (found == values.end()) continue;
    if (!argument.map) {
      enter(argument, *found);
      continue;
    }
    for (auto& value : *found) enter(argument, value);
  }
}

}  // namespace opkit
