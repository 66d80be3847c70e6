#include <cmath>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/op/names.hpp"
#include "core/op/rules.hpp"
#include "core/op/template.hpp"
#include "core/op/value.hpp"

namespace opkit {
namespace {

Flaw argument_flaw(const Argument& argument, std::string_view key, std::string message, std::string hint) {
  return {fmt::format("args.{}{}{}", printable(argument.name), key.empty() ? "" : ".", key),
          std::move(message), std::move(hint)};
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
  const bool text = !boolean && !numeric;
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
                          Use{"choices", !argument.choices.empty() && boolean, "string"},
                          Use{"list", argument.list && boolean, "string"}}) {
    if (!use.misplaced) continue;
    return argument_flaw(argument, use.key,
                         fmt::format("'{}' does not apply to the type {}", use.key, name_of(argument.type)),
                         fmt::format("remove it, or set the type to {}", use.fits));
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
  if (*checked == stated) return std::nullopt;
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
  one.list = false;
  one.choices.clear();
  for (const auto& choice : argument.choices) {
    if (auto flaw = find_stated_value_flaw(one, "choices", choice)) return flaw;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Flaw> find_argument_flaw(const Argument& argument) {
  for (const auto rule : {find_argument_name_flaw, find_misplaced_key, find_bounds_flaw, find_choices_flaw}) {
    if (auto flaw = rule(argument)) return flaw;
  }
  if (has_nul(argument.flag)) return argument_flaw(argument, "flag", "it holds a NUL byte", "remove it");
  if (argument.default_value.is_null()) return std::nullopt;
  return find_stated_value_flaw(argument, "default", argument.default_value);
}

}  // namespace opkit
