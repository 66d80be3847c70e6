#include "core/op/words.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/op/fields.hpp"

namespace opkit {
namespace {

void append_flag_words(const Argument& argument, const Json& value, Strings& words) {
  const std::string name = flag_name_of(argument);
  const std::string text = value.is_string() ? value.get<std::string>() : dump_json(value);
  if (value_name_of(argument).empty()) {
    words.push_back(text == "true" ? name : name + '=' + text);
  } else {
    words.insert(words.end(), {name, text});
  }
}

// Flags cannot give an empty list or an unknown name, nor show a control character on one line.
bool flags_can_give(const Op& op, const Json& arguments) {
  return std::ranges::all_of(arguments.get_ref<const Json::object_t&>(), [&](const auto& entry) {
    const auto argument = std::ranges::find(op.arguments, entry.first, &Argument::name);
    if (argument == op.arguments.end() || is_array(*argument) != entry.second.is_array()) return false;
    if (is_structured(*argument)) return entry.second.is_object() || !entry.second.empty();
    return !entry.second.empty() && !contains(dump_json(entry.second), "\\");
  });
}

}  // namespace

std::string flag_name_of(const Argument& argument) {
  std::string name = "--" + argument.name;
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string value_name_of(const Argument& argument) {
  switch (argument.map ? ArgumentType::object : argument.type) {
    case ArgumentType::string: return "TEXT";
    case ArgumentType::integer: return "INTEGER";
    case ArgumentType::number: return "NUMBER";
    case ArgumentType::path: return "PATH";
    case ArgumentType::object: return "JSON";
    case ArgumentType::boolean: break;
  }
  return {};
}

Strings op_words(const Op& op, const Json& arguments) {
  if (!arguments.is_object() || !flags_can_give(op, arguments)) {
    return {op.name, "--args", dump_json(arguments)};
  }
  Strings words{op.name};
  for (const auto& argument : op.arguments) {
    const Json& given = member(arguments, argument.name);
    if (given.is_array()) {
      for (const auto& value : given) append_flag_words(argument, value, words);
    } else if (!given.is_null()) {
      append_flag_words(argument, given, words);
    }
  }
  return words;
}

}  // namespace opkit
