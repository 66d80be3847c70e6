#include "core/op/value.hpp"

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

}  // namespace

std::string what_it_takes(const Argument& argument) {
  return fmt::format("{} takes {}{}{}", argument.name, argument_in_words(argument),
                     argument.description.empty() ? "" : ": ", argument.description);
}

Result<Json> typed_item(const Argument& argument, const Json& given) {
  switch (argument.type) {
    case ArgumentType::string:
    case ArgumentType::path: return typed_text(argument, given);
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

}  // namespace opkit
