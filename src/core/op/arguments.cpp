#include "core/op/arguments.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <mutex>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/op/allowed_words.hpp"
#include "core/op/fields.hpp"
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

// An argument or a field, and where in the input its value is, such as `edits[0].line`.
struct Slot {
  const Argument& argument;
  std::string place;
};

tl::unexpected<Error> must(const Slot& slot, std::string_view rule, const Json& given,
                           std::string hint = {}) {
  if (hint.empty()) hint = what_it_takes(slot.argument);
  return fail(Outcome::invalid,
              fmt::format("argument '{}' must {}, not {}", slot.place, rule, value_in_words(given)),
              std::move(hint));
}

// What a string holds as JSON; any other value, and any other string, is left as it is.
Json decoded_once(const Json& given) {
  if (!given.is_string()) return given;
  return parse_json(given.get_ref<const std::string&>()).value_or(given);
}

Result<Json> typed_text(const Slot& slot, const Json& given) {
  if (!given.is_string()) return must(slot, "be a string", given, "put the value in quotes");
  const auto& text = given.get_ref<const std::string&>();
  if (text.find('\0') != std::string::npos) return must(slot, "be text without NUL bytes", given);
  if (slot.argument.type == ArgumentType::path && text.empty()) {
    return must(slot, "be a path", given, "the workspace itself is '.'");
  }
  return {given};
}

Result<Json> typed_integer(const Slot& slot, const Json& given) {
  constexpr std::string_view in_range = "be an integer that fits in 64 bits";
  const Json value = decoded_once(given);
  if (value.is_number_unsigned() && is_less(std::numeric_limits<std::int64_t>::max(), value)) {
    return must(slot, in_range, given);
  }
  if (value.is_number_integer()) return Json(value.get<std::int64_t>());
  if (!value.is_number() || std::trunc(value.get<double>()) != value.get<double>()) {
    return must(slot, "be an integer", given);
  }
  // From here on a double may already stand for a neighbour of the integer that was meant.
  constexpr double first_inexact = 0x1p53;
  if (std::abs(value.get<double>()) >= first_inexact) {
    return must(slot, fmt::format("{}, in plain digits", in_range), given);
  }
  return Json(static_cast<std::int64_t>(value.get<double>()));
}

Result<Json> typed_object(const Slot& slot, const Json& given) {
  if (given.is_object()) return {given};
  if (given.is_string() && trim(given.get_ref<const std::string&>()).starts_with('{')) {
    return parse_json(given.get_ref<const std::string&>()).map_error([&](const Error& error) {
      return Error{Outcome::invalid, fmt::format("argument '{}': {}", slot.place, error.message),
                   what_it_takes(slot.argument)};
    });
  }
  return must(slot, "be a JSON object", given);
}

Result<Json> typed_item(const Slot& slot, const Json& given) {
  switch (slot.argument.type) {
    case ArgumentType::string:
    case ArgumentType::path: return typed_text(slot, given);
    case ArgumentType::object: return typed_object(slot, given);
    case ArgumentType::integer: return typed_integer(slot, given);
    case ArgumentType::number:
      if (Json value = decoded_once(given); value.is_number() && std::isfinite(value.get<double>())) {
        return {std::move(value)};
      }
      return must(slot, "be a finite number", given);
    case ArgumentType::boolean:
      if (Json value = decoded_once(given); value.is_boolean()) return {std::move(value)};
      return must(slot, "be true or false", given);
  }
  return fail(Outcome::internal, "unknown argument type");
}

Result<void> check_limits(const Slot& slot, const Json& item) {
  const Argument& argument = slot.argument;
  if (!argument.choices.empty() && std::ranges::find(argument.choices, item) == argument.choices.end()) {
    return must(slot, "be " + choices_in_words(argument), item);
  }
  if (item.is_number() && ((argument.min.is_number() && is_less(item, argument.min)) ||
                           (argument.max.is_number() && is_less(argument.max, item)))) {
    return must(slot, "be " + range_in_words(argument), item);
  }
  if (item.is_string() && argument.max_length) {
    if (const auto length = count_characters(item.get_ref<const std::string&>());
        length > *argument.max_length) {
      return must(slot, "have at most " + counted(*argument.max_length, "character"), length);
    }
  }
  return {};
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

Result<void> match_pattern(const Slot& slot, const Json& item) {
  const std::string& written = slot.argument.pattern;
  if (written.empty()) return {};
  const auto pattern = compiled_pattern(written);
  if (!pattern->ok()) {
    return fail(
        Outcome::bad_config,
        fmt::format("the pattern of argument '{}' is wrong: {}", slot.place, printable(pattern->error())),
        "patterns use RE2 syntax, which has no look-around and no back-references");
  }
  if (!item.is_string() || RE2::FullMatch(item.get_ref<const std::string&>(), *pattern)) return {};
  return must(slot, fmt::format("match {} as a whole", in_quotes(written)), item);
}

const std::string* first_unknown_name(const std::vector<Argument>& arguments, const Json& object) {
  for (const auto& entry : object.get_ref<const Json::object_t&>()) {
    if (argument_named(arguments, entry.first) == nullptr) return &entry.first;
  }
  return nullptr;
}

// Walks a value from the outside in: a map, then a list, then an item, and then an object's fields.
class ValueChecker {
 public:
  ValueChecker(Patterns patterns, const PathResolver& resolve) : patterns_(patterns), resolve_(&resolve) {}

  /// `prefix` is what comes before a member's name in its place.
  [[nodiscard]] Result<Json> members(const std::vector<Argument>& arguments, const Json& object,
                                     const std::string& prefix) const {
    Json values = object_for(arguments.size());
    for (const auto& argument : arguments) {
      auto value = given_or_default({argument, prefix + argument.name}, member(object, argument.name));
      if (!value) return value;
      if (!argument.allow.empty()) {
        const auto checked = check_words(argument, value->is_null() ? Strings() : value->get<Strings>());
        if (!checked) return fail(checked.error());
        if (!value->is_null()) *value = checked->words;
      }
      if (!value->is_null()) values[argument.name] = std::move(*value);
    }
    return {std::move(values)};
  }

  [[nodiscard]] Result<Json> whole(const Slot& slot, const Json& given) const {
    if (!slot.argument.map) return one_or_list(slot, given);
    auto map = typed_object(slot, given);
    if (!map) return map;
    if (map->size() > max_list_items)
      return must(slot, "have at most " + counted(max_list_items, "key"), map->size());
    for (auto& [key, value] : map->get_ref<Json::object_t&>()) {
      auto checked = one_or_list(
          {slot.argument, fmt::format("{}[{}]", slot.place, dump_json(utf8_head(key, longest_quote)))},
          value);
      if (!checked) return checked;
      value = std::move(*checked);
    }
    return map;
  }

 private:
  // Null where the argument is absent.
  [[nodiscard]] Result<Json> given_or_default(const Slot& slot, const Json& given) const {
    const Argument& argument = slot.argument;
    if (!given.is_null()) return whole(slot, given);
    if (!argument.default_value.is_null()) {
      auto value = whole(slot, argument.default_value);
      if (value || value.error().outcome != Outcome::invalid) return value;
      return fail(Outcome::bad_config, "the default of " + value.error().message,
                  "change the default or the pattern");
    }
    if (argument.required()) {
      return fail(Outcome::invalid, fmt::format("the required argument '{}' is missing", slot.place),
                  what_it_takes(argument));
    }
    if (argument.optional) return Json();
    return argument.map ? Json::object() : Json(false);
  }

  [[nodiscard]] Result<Json> one_or_list(const Slot& slot, const Json& given) const {
    const Argument& argument = slot.argument;
    if (!argument.list) return item(slot, given);
    Json items = decoded_once(given);
    if (!items.is_array()) items = Json::array({given});
    if (items.empty() && argument.required() && !argument.map) return must(slot, "have at least 1 item", 0);
    if (items.size() > max_list_items) {
      return must(slot, "have at most " + counted(max_list_items, "item"), items.size());
    }
    // In a plain list, the value that a message quotes is place enough.
    const bool numbered = argument.type == ArgumentType::object || slot.place != argument.name;
    for (std::size_t i = 0; i < items.size(); ++i) {
      auto checked = item({argument, numbered ? fmt::format("{}[{}]", slot.place, i) : slot.place}, items[i]);
      if (!checked) return checked;
      items[i] = std::move(*checked);
    }
    return {std::move(items)};
  }

  [[nodiscard]] Result<Json> item(const Slot& slot, const Json& given) const {
    auto value = typed_item(slot, given);
    if (!value) return value;
    if (!slot.argument.fields.empty()) return fields(slot, *value);
    if (auto within = check_limits(slot, *value); !within) return fail(within.error());
    if (patterns_ == Patterns::match) {
      if (auto matched = match_pattern(slot, *value); !matched) return fail(matched.error());
    }
    if (slot.argument.type != ArgumentType::path || !*resolve_) return value;
    auto path = (*resolve_)(value->get_ref<const std::string&>());
    if (path) return Json(std::move(*path));
    return fail(path.error().outcome, fmt::format("argument '{}': {}", slot.place, path.error().message),
                path.error().hint);
  }

  [[nodiscard]] Result<Json> fields(const Slot& slot, const Json& object) const {
    const auto& declared = slot.argument.fields;
    if (const auto* name = first_unknown_name(declared, object)) {
      return fail(Outcome::invalid,
                  fmt::format("argument '{}' has no field {}", slot.place, in_quotes(*name)),
                  name_hint(*name, names_of(declared), "fields"));
    }
    return members(declared, object, slot.place + '.');
  }

  Patterns patterns_;
  const PathResolver* resolve_;
};

Result<void> check_input_names(const Op& op, const Json& input) {
  if (input.is_null()) return {};
  if (!input.is_object()) {
    return fail(Outcome::invalid,
                fmt::format("the arguments must be a JSON object, not {}", input.type_name()),
                R"(write them as {"name": "value"})");
  }
  const auto* name = first_unknown_name(op.arguments, input);
  if (name == nullptr) return {};
  return fail(Outcome::invalid, fmt::format("{} has no argument {}", op.name, in_quotes(*name)),
              name_hint(*name, names_of(op.arguments), "arguments"));
}

// To a program, 1.10 may be a version that 1.1 is not. A choice is spelled as the op's author has it.
Json spelling_of(const Argument& argument, const Json& typed, const Json& number) {
  const bool is_kept =
      argument.choices.empty() && typed.is_string() &&
      typed.get_ref<const std::string&>().find_first_not_of("0123456789+-.eE") == std::string::npos;
  return is_kept ? typed : Json(number_text(number));
}

Json number_texts_of(const std::vector<Argument>& arguments, const Json& input, const Json& values) {
  Json all = Json::object();
  for (const auto& argument : arguments) {
    const Json& value = member(values, argument.name);
    const bool is_number = argument.type == ArgumentType::number;
    if (value.is_null() || argument.map || (!is_number && argument.fields.empty())) continue;
    const auto spell = [&](const Json& typed, const Json& item) {
      return is_number ? spelling_of(argument, typed, item) : number_texts_of(argument.fields, typed, item);
    };
    const Json& given = member(input, argument.name);
    Json& texts = all[argument.name] = argument.list ? Json::array() : spell(given, value);
    for (std::size_t i = 0; argument.list && i < value.size(); ++i)
      texts.push_back(spell(given.is_array() ? given[i] : given, value[i]));
  }
  return all;
}

}  // namespace

std::string number_text(const Json& number) {
  std::string text = dump_json(number);
  if (!contains(text, "e-")) return text;
  std::array<char, 24> digits{};
  const auto [end, error] = std::to_chars(digits.data(), digits.data() + digits.size(), number.get<double>(),
                                          std::chars_format::fixed);
  return error == std::errc() ? std::string(digits.data(), end) : text;
}

std::string what_it_takes(const Argument& argument) {
  return fmt::format("{} takes {}{}{}", argument.name, argument_in_words(argument),
                     argument.description.empty() ? "" : ": ", argument.description);
}

Result<Json> checked_value(const Argument& argument, const Json& given, Patterns patterns) {
  const PathResolver as_typed;
  return ValueChecker(patterns, as_typed).whole({argument, argument.name}, given);
}

Result<void> check_pattern(const Argument& argument, const Json& item) {
  return match_pattern({argument, argument.name}, item);
}

std::string pattern_problem(const std::string& pattern) {
  return printable(RE2(pattern, RE2::Quiet).error());
}

bool is_less(const Json& left, const Json& right) {
  return left.get<long double>() < right.get<long double>();
}

Result<Arguments> validate(const Op& op, const Json& input, const PathResolver& resolve) {
  if (auto known = check_input_names(op, input); !known) return fail(known.error());
  auto values = ValueChecker(Patterns::match, resolve).members(op.arguments, input, "");
  if (values) {
    Json texts = number_texts_of(op.arguments, input, *values);
    return Arguments(std::move(*values), std::move(texts));
  }
  if (values.error().outcome == Outcome::bad_config && !op.origin.empty())
    values.error().message.insert(0, op.origin + ": ");
  return fail(values.error());
}

}  // namespace opkit
