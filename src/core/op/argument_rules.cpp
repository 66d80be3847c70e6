#include <cmath>

#include "core/base/json.hpp"
#include "core/base/json_subset.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/op/arguments.hpp"
#include "core/op/fields.hpp"
#include "core/op/rules.hpp"
#include "core/op/template.hpp"

namespace opkit {
namespace {

Flaw argument_flaw(const Argument& argument, std::string_view key, std::string message, std::string hint) {
  return {fmt::format("{}{}{}", printable(argument.name), key.empty() ? "" : ".", key), std::move(message),
          std::move(hint)};
}

Flaw in_fields_of(const Argument& argument, Flaw flaw) {
  flaw.key.insert(0, argument.name + ".fields.");
  return flaw;
}

std::optional<Flaw> find_field_name_flaw(const Argument& field) {
  if (is_field_name(field.name) && field.name.size() <= max_argument_name) return std::nullopt;
  return argument_flaw(field, "", in_quotes(field.name) + " is not a field name",
                       fmt::format("use letters, digits, '_' and '-', at most {} in all", max_argument_name));
}

std::optional<Flaw> find_argument_name_flaw(const Argument& argument) {
  if (is_one_of(argument.name, {"args", "json", "brief", "help", "yes", "preview", "dry-run", "dry_run"})) {
    return argument_flaw(argument, "",
                         fmt::format("the name '{}' is reserved for a flag of opkit", argument.name),
                         "give the argument another name");
  }
  if (!is_identifier(argument.name) || argument.name.size() > max_argument_name) {
    return argument_flaw(
        argument, "", in_quotes(argument.name) + " is not an argument name",
        fmt::format("use a lower-case letter, then letters, digits and '_', at most {} in all",
                    max_argument_name));
  }
  return std::nullopt;
}

std::optional<Flaw> find_misplaced_key(const Argument& argument) {
  const bool boolean = argument.type == ArgumentType::boolean;
  const bool numeric = argument.type == ArgumentType::integer || argument.type == ArgumentType::number;
  const bool object = argument.type == ArgumentType::object;
  const bool text = !boolean && !numeric && !object;
  struct Use {
    std::string_view key;
    bool misplaced;
    std::string_view fits;
  };
  for (const auto& use : {Use{"flag", !argument.flag.empty() && !boolean, "boolean"},
                          Use{"min", !argument.min.is_null() && !numeric, "integer or number"},
                          Use{"max", !argument.max.is_null() && !numeric, "integer or number"},
                          Use{"pattern", !argument.pattern.empty() && !text, "string or path"},
                          Use{"max_length", argument.max_length && !text, "string or path"},
                          Use{"choices", !argument.choices.empty() && (boolean || object), "string"},
                          Use{"fields", !argument.fields.empty() && !object, "object"},
                          Use{"list", argument.list && boolean, "string"}}) {
    if (!use.misplaced) continue;
    return argument_flaw(argument, use.key,
                         fmt::format("'{}' does not apply to the type {}", use.key, name_of(argument.type)),
                         fmt::format("remove it, or set the type to {}", use.fits));
  }
  if (!argument.allow.empty() && (!argument.list || argument.type != ArgumentType::string))
    return argument_flaw(argument, "allow", "'allow' applies to a list of strings",
                         "set list = true, and no type");
  if (argument.map && (!argument.flag.empty() || !argument.allow.empty())) {
    return argument_flaw(argument, "map",
                         "a map reaches a program as JSON, so it takes neither flag nor allow",
                         "remove one of them");
  }
  return std::nullopt;
}

std::optional<Flaw> find_bounds_flaw(const Argument& argument) {
  for (const auto& [key, bound] : {std::pair{"min", &argument.min}, std::pair{"max", &argument.max}}) {
    if (bound->is_null() || (bound->is_number() && std::isfinite(bound->get<double>()))) continue;
    return argument_flaw(argument, key, "a bound must be a finite number", fmt::format("write {} = 10", key));
  }
  if (!argument.min.is_null() && !argument.max.is_null() && is_less(argument.max, argument.min)) {
    return argument_flaw(argument, "min", "min is greater than max, so no value fits", "swap them");
  }
  return std::nullopt;
}

// Values in a definition go into the schema unchanged, so strings are not decoded as a caller's are.
std::optional<Flaw> find_stated_value_flaw(const Argument& argument, std::string_view key,
                                           const Json& stated) {
  const auto checked = checked_value(argument, stated);
  if (!checked) {
    return argument_flaw(argument, key, checked.error().message,
                         fmt::format("make {} fit the argument's type and limits", key));
  }
  if (!find_departure(*checked, stated)) return std::nullopt;
  return argument_flaw(argument, key, "the value is not of the argument's type",
                       "write " + printable(dump_json(*checked)));
}

std::optional<Flaw> find_choices_flaw(const Argument& argument) {
  if (argument.choices.empty()) return std::nullopt;
  if (argument.choices.size() > max_choices) {
    return argument_flaw(argument, "choices", fmt::format("there are more than {} choices", max_choices),
                         "use a pattern instead");
  }
  Argument one = argument;
  one.list = one.map = false;
  one.choices.clear();
  for (const auto& choice : argument.choices) {
    if (auto flaw = find_stated_value_flaw(one, "choices", choice)) return flaw;
  }
  return std::nullopt;
}

std::optional<Flaw> find_argument_flaw(const Argument& argument) {
  for (const auto rule : {find_misplaced_key, find_bounds_flaw, find_choices_flaw}) {
    if (auto flaw = rule(argument)) return flaw;
  }
  if (has_nul(argument.flag)) return argument_flaw(argument, "flag", "it holds a NUL byte", "remove it");
  if (argument.default_value.is_null()) return std::nullopt;
  return find_stated_value_flaw(argument, "default", argument.default_value);
}

std::optional<Flaw> find_members_flaw(const std::vector<Argument>& arguments, std::size_t depth) {
  for (const auto& argument : arguments) {
    if (auto flaw = depth == 0 ? find_argument_name_flaw(argument) : find_field_name_flaw(argument))
      return flaw;
    if (argument_named(arguments, argument.name) != &argument)
      return argument_flaw(argument, "", "the argument is declared twice", "keep one of them");
    if (!argument.fields.empty() && depth == max_object_depth) {
      return argument_flaw(argument, "fields", fmt::format("objects nest at most {} deep", max_object_depth),
                           "make it flatter, or leave out these fields to take any object here");
    }
    if (auto flaw = find_members_flaw(argument.fields, depth + 1)) return in_fields_of(argument, *flaw);
    if (auto flaw = find_argument_flaw(argument)) return flaw;
  }
  return std::nullopt;
}

std::optional<Flaw> find_pattern_flaw(const Argument& argument) {
  const auto flaw_in = [&](std::string_view key, const Error& error) {
    return argument_flaw(argument, key, error.message, error.hint);
  };
  if (const auto compiled = check_pattern(argument, nullptr); !compiled)
    return flaw_in("pattern", compiled.error());
  for (const auto& choice : argument.choices) {
    if (const auto matched = check_pattern(argument, choice); !matched)
      return flaw_in("choices", matched.error());
  }
  for (const auto& field : argument.fields) {
    if (auto flaw = find_pattern_flaw(field)) return in_fields_of(argument, *flaw);
  }
  if (argument.default_value.is_null()) return std::nullopt;
  const auto matched = checked_value(argument, argument.default_value, Patterns::match);
  return matched ? std::nullopt : std::optional(flaw_in("default", matched.error()));
}

std::optional<Flaw> under_args(std::optional<Flaw> flaw) {
  if (flaw) flaw->key.insert(0, "args.");
  return flaw;
}

}  // namespace

std::optional<Flaw> find_arguments_flaw(const Op& op) {
  if (count_with_fields(op.arguments, [](const Argument& /*any*/) { return true; }) > max_arguments) {
    return Flaw{"args", fmt::format("there are more than {} arguments and fields", max_arguments),
                "split the op"};
  }
  return under_args(find_members_flaw(op.arguments, 0));
}

std::optional<Flaw> find_patterns_flaw(const std::vector<Argument>& arguments) {
  for (const auto& argument : arguments) {
    if (auto flaw = find_pattern_flaw(argument)) return under_args(std::move(flaw));
  }
  return std::nullopt;
}

}  // namespace opkit
