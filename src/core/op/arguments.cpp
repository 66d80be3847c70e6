#include "core/op/arguments.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <mutex>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/op/allowed_words.hpp"
#include "core/op/expand.hpp"
#include "core/op/names.hpp"
#include "core/op/schema.hpp"

namespace opkit {
namespace {

std::string value_in_words(const Json& value) {
  if (value.is_string()) return in_quotes(value.get_ref<const std::string&>());
  if (value.is_array()) return "a list";
  if (value.is_object()) return "an object";
  if (value.is_number_float() && !std::isfinite(value.get<double>())) return "infinity or NaN";
  return dump_json(value);
}

tl::unexpected<Error> must(const Argument& argument, std::string_view rule, const Json& given,
                           std::string hint = {}) {
  if (hint.empty()) hint = what_it_takes(argument);
  return fail(Outcome::invalid,
              fmt::format("argument '{}' must {}, not {}", argument.name, rule, value_in_words(given)),
              std::move(hint));
}

// What a string holds as JSON; any other value, and any other string, is left as it is.
Json decoded_once(const Json& given) {
  if (!given.is_string()) return given;
  return parse_json(given.get_ref<const std::string&>()).value_or(given);
}

Result<Json> typed_text(const Argument& argument, const Json& given) {
  if (!given.is_string()) return must(argument, "be a string", given, "put the value in quotes");
  const auto& text = given.get_ref<const std::string&>();
  if (text.find('\0') != std::string::npos) return must(argument, "be text without NUL bytes", given);
  if (argument.type == ArgumentType::path && text.empty()) {
    return must(argument, "be a path", given, "the workspace itself is '.'");
  }
  return {given};
}

Result<Json> typed_integer(const Argument& argument, const Json& given) {
  constexpr std::string_view in_range = "be an integer that fits in 64 bits";
  const Json value = decoded_once(given);
  if (value.is_number_unsigned() && is_less(std::numeric_limits<std::int64_t>::max(), value)) {
    return must(argument, in_range, given);
  }
  if (value.is_number_integer()) return Json(value.get<std::int64_t>());
  if (!value.is_number() || std::trunc(value.get<double>()) != value.get<double>()) {
    return must(argument, "be an integer", given);
  }
  // From here on a double may already stand for a neighbour of the integer that was meant.
  constexpr double first_inexact = 0x1p53;
  if (std::abs(value.get<double>()) >= first_inexact) {
    return must(argument, fmt::format("{}, in plain digits", in_range), given);
  }
  return Json(static_cast<std::int64_t>(value.get<double>()));
}

Result<Json> checked_item(const Argument& argument, const Json& given) {
  auto item = typed_item(argument, given);
  if (!item) return item;
  if (!argument.choices.empty() && std::ranges::find(argument.choices, *item) == argument.choices.end()) {
    return must(argument, "be " + choices_in_words(argument), *item);
  }
  if (item->is_number() && ((argument.min.is_number() && is_less(*item, argument.min)) ||
                            (argument.max.is_number() && is_less(argument.max, *item)))) {
    return must(argument, "be " + range_in_words(argument), *item);
  }
  if (item->is_string() && argument.max_length) {
    if (const auto length = count_characters(item->get_ref<const std::string&>());
        length > *argument.max_length) {
      return must(argument, "have at most " + counted(*argument.max_length, "character"), length);
    }
  }
  return item;
}

Result<Json> checked_list(const Argument& argument, const Json& given) {
  Json items = decoded_once(given);
  if (!items.is_array()) items = Json::array({given});
  if (items.empty() && argument.required()) return must(argument, "have at least 1 item", 0);
  if (items.size() > max_list_items) {
    return must(argument, "have at most " + counted(max_list_items, "item"), items.size());
  }
  for (auto& item : items) {
    auto checked = checked_item(argument, item);
    if (!checked) return checked;
    item = std::move(*checked);
  }
  return {std::move(items)};
}

// Compiling takes longer than the rest of a function's call.
std::shared_ptr<const RE2> compiled_pattern(const std::string& pattern) {
  constexpr std::size_t most_kept = 64;
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const RE2>> kept;
  const std::scoped_lock lock(mutex);
  if (const auto found = kept.find(pattern); found != kept.end()) return found->second;
  if (kept.size() == most_kept) kept.clear();
  return kept[pattern] = std::make_shared<const RE2>(pattern, RE2::Quiet);
}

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
                name_hint(name, names_of(op.arguments), "arguments"));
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

std::string what_it_takes(const Argument& argument) {
  return fmt::format("{} takes {}{}{}", argument.name, argument_in_words(argument),
                     argument.description.empty() ? "" : ": ", argument.description);
}

Result<Json> typed_item(const Argument& argument, const Json& given) {
  switch (argument.type) {
    case ArgumentType::string:
    case ArgumentType::path: return typed_text(argument, given);
    case ArgumentType::object: break;
    case ArgumentType::integer: return typed_integer(argument, given);
    case ArgumentType::number:
      if (Json value = decoded_once(given); value.is_number() && std::isfinite(value.get<double>())) {
        return {std::move(value)};
      }
      return must(argument, "be a finite number", given);
    case ArgumentType::boolean:
      if (Json value = decoded_once(given); value.is_boolean()) return {std::move(value)};
      return must(argument, "be true or false", given);
  }
  return fail(Outcome::internal, "unknown argument type");
}

Result<Json> checked_value(const Argument& argument, const Json& given) {
  return argument.list ? checked_list(argument, given) : checked_item(argument, given);
}

Result<void> check_pattern(const Argument& argument, const Json& value) {
  if (argument.pattern.empty()) return {};
  const auto compiled = compiled_pattern(argument.pattern);
  const RE2& pattern = *compiled;
  if (!pattern.ok()) {
    return fail(
        Outcome::bad_config,
        fmt::format("the pattern of argument '{}' is wrong: {}", argument.name, printable(pattern.error())),
        "patterns use RE2 syntax, which has no look-around and no back-references");
  }
  // Iterating over a single value visits that value.
  for (const auto& item : value) {
    if (item.is_string() && !RE2::FullMatch(item.get_ref<const std::string&>(), pattern)) {
      return must(argument, fmt::format("match {} as a whole", in_quotes(argument.pattern)), item);
    }
  }
  return {};
}

std::string pattern_problem(const std::string& pattern) {
  return printable(RE2(pattern, RE2::Quiet).error());
}

bool is_less(const Json& left, const Json& right) {
  return left.get<long double>() < right.get<long double>();
}

Result<Arguments> validate(const Op& op, const Json& input, const PathResolver& resolve) {
  if (auto known = check_input_names(op, input); !known) return fail(known.error());
  Json values = object_for(op.arguments.size());
  for (const auto& argument : op.arguments) {
    auto value = value_for(argument, member(input, argument.name));
    if (!value && value.error().outcome == Outcome::bad_config && !op.origin.empty())
      value.error().message.insert(0, op.origin + ": ");
    if (!value) return fail(value.error());
    if (!argument.allow.empty()) {
      const auto checked = check_words(argument, value->is_null() ? Strings() : value->get<Strings>());
      if (!checked) return fail(checked.error());
      if (!value->is_null()) *value = checked->words;
    }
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
