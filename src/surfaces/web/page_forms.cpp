#include "surfaces/web/page_forms.hpp"

#include <utility>

#include "call/path_arguments.hpp"
#include "core/base/json.hpp"
#include "core/op/arguments.hpp"
#include "core/op/definition.hpp"
#include "core/op/expand.hpp"
#include "core/op/fields.hpp"
#include "core/op/schema.hpp"

namespace opkit::web {
namespace {

Json as_form_text(const Json& value) {
  if (value.is_number()) return number_text(value);
  return value.is_string() ? value : Json(dump_json(value));
}

// `value` as the argument's controls hold it.
Json form_value(const Argument& argument, Json value) {
  if (is_array(argument) && value.is_array() && !has_open_keys(argument)) {
    for (Json& item : value) item = form_value(argument, item);
    return value;
  }
  if (has_open_keys(argument) || !value.is_object()) return as_form_text(value);
  Json fields = Json::object();
  for (const auto& field : argument.fields) {
    if (const Json& given = member(value, field.name); !given.is_null())
      fields[field.name] = form_value(field, given);
  }
  return fields;
}

void note_wrong_values(const std::vector<Argument>& arguments, const Json& values, const std::string& prefix,
                       const PathResolver& resolve, Json& errors) {
  for (Argument argument : arguments) {
    const Json& value = member(values, argument.name);
    const std::string place = prefix + argument.name;
    const bool has_rows = !argument.map && !argument.fields.empty();
    if (has_rows && value.is_object()) {
      note_wrong_values(argument.fields, value, place + '.', resolve, errors);
    } else if (has_rows && value.is_array() && !value.empty()) {
      for (std::size_t i = 0; i < value.size(); ++i)
        note_wrong_values(argument.fields, value[i], fmt::format("{}[{}].", place, i), resolve, errors);
    } else {
      argument.name = place;
      const auto valid = validate({.arguments = {std::move(argument)}}, {{place, value}}, resolve);
      if (!valid) errors[place] = valid.error().message;
    }
  }
}

// Whether a value would be read as an option depends on the whole command, so each is tried in one where the
// others cannot be wrong.
void note_wrong_words(Op op, Json values, const PathResolver& resolve, Json& errors) {
  std::vector<Argument*> suspects;
  for (auto& argument : op.arguments) {
    argument.optional = true;
    if (!validate({.arguments = {argument}}, {{argument.name, member(values, argument.name)}}, resolve)) {
      values.erase(argument.name);
    } else if (!std::exchange(argument.allow_dash, true)) {
      suspects.push_back(&argument);
    }
  }
  const auto valid = validate(op, values, resolve);
  if (!valid || !expand_argv(op, *valid)) return;
  for (Argument* argument : suspects) {
    argument->allow_dash = false;
    if (const auto argv = expand_argv(op, *valid); !argv) errors[argument->name] = argv.error().message;
    argument->allow_dash = true;
  }
}

}  // namespace

Json form_field(const Argument& argument) {
  Json field{{"name", argument.name},
             {"type", name_of(argument.type)},
             {"description", argument.description},
             {"limits", limits_in_words(argument)},
             {"required", argument.required()},
             {"optional", argument.optional},
             {"list", argument.list},
             {"map", argument.map},
             {"fields", Json::array()},
             {"choices", Json::array()}};
  for (const auto& inner : argument.fields) field["fields"].push_back(form_field(inner));
  if (!argument.default_value.is_null()) field["default"] = form_value(argument, argument.default_value);
  for (const auto& choice : argument.choices) field["choices"].push_back(as_form_text(choice));
  return field;
}

Json form_errors(const Context& context, const Op& op, const Json& values) {
  // A folder that the op cannot run in is no fault of a field.
  const std::string cwd = resolve_cwd(context, op).value_or(context.workspace);
  const PathResolver resolve = [&](const std::string& path) {
    return resolve_path_argument(context, cwd, path);
  };
  Json errors = Json::object();
  note_wrong_values(op.arguments, values, "", resolve, errors);
  note_wrong_words(op, values, resolve, errors);
  return errors;
}

}  // namespace opkit::web
