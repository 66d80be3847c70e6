#include "core/op/arguments.hpp"

#include "core/base/json.hpp"
#include "core/op/names.hpp"
#include "core/op/template.hpp"
#include "core/op/value.hpp"

namespace opkit {
namespace {

Result<void> check_input_names(const Op& op, const Json& input) {
  if (input.is_null()) return {};
  if (!input.is_object()) {
    return fail(Outcome::invalid,
                fmt::format("the arguments must be a JSON object, not {}", input.type_name()),
                R"(write them as {"name": "value"})");
  }
  for (const auto& [name, value] : input.get_ref<const Json::object_t&>()) {
    if (argument_named(op, name) != nullptr) continue;
    return fail(Outcome::invalid, fmt::format("{} has no argument {}", op.name, in_quotes(name)),
                name_hint(name, argument_names(op), "arguments"));
  }
  return {};
}

// Null where the argument is absent.
Result<Json> value_for(const Argument& argument, const Json& given) {
  const Json& chosen = given.is_null() ? argument.default_value : given;
  if (chosen.is_null()) {
    if (argument.required()) {
      return fail(Outcome::invalid, fmt::format("the required argument '{}' is missing", argument.name),
                  what_it_takes(argument));
    }
    return argument.type == ArgumentType::boolean && !argument.optional ? Json(false) : Json();
  }
  auto value = checked_value(argument, chosen);
  if (!value) return value;
  const auto matched = check_pattern(argument, *value);
  if (matched) return value;
  if (given.is_null() && matched.error().outcome == Outcome::invalid) {
    return fail(Outcome::bad_config, "the default of " + matched.error().message,
                "change the default or the pattern");
  }
  return fail(matched.error());
}

Result<void> resolve_path_items(const Argument& argument, Json& value, const PathResolver& resolve) {
  for (auto& item : value) {
    auto path = resolve(item.get_ref<const std::string&>());
    if (!path) {
      return fail(path.error().outcome, fmt::format("argument '{}': {}", argument.name, path.error().message),
                  path.error().hint);
    }
    item = std::move(*path);
  }
  return {};
}

}  // namespace

Result<Arguments> validate(const Op& op, const Json& input, const PathResolver& resolve) {
  if (auto known = check_input_names(op, input); !known) return fail(known.error());
  Json values = object_for(op.arguments.size());
  for (const auto& argument : op.arguments) {
    auto value = value_for(argument, member(input, argument.name));
    if (!value && value.error().outcome == Outcome::bad_config && !op.origin.empty())
      value.error().message.insert(0, op.origin + ": ");
    if (!value) return fail(value.error());
    if (value->is_null()) continue;
    if (argument.type == ArgumentType::path) {
      if (auto resolved = resolve_path_items(argument, *value, resolve); !resolved)
        return fail(resolved.error());
    }
    values[argument.name] = std::move(*value);
  }
  return Arguments(std::move(values));
}

}  // namespace opkit
