#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "opkit/op.hpp"

namespace opkit {

// One argument's value against its type and limits. Errors are `invalid` and name the place, as in
// `edits[0].line`.

/// The hint for a value that is missing or wrong.
std::string what_it_takes(const Argument& argument);

inline constexpr std::size_t max_list_items = 100'000;

/// Compiling a pattern is too slow for every load of a manifest.
enum class Patterns : std::uint8_t { skip, match };

/// `given` as the argument's value within its limits: an array for a list, and with an object's defaults.
Result<Json> checked_value(const Argument& argument, const Json& given, Patterns patterns = Patterns::skip);

/// Compiles the pattern, if there is one, and holds one item to it. A bad pattern is `bad_config`.
Result<void> check_pattern(const Argument& argument, const Json& item);

/// Why RE2 refuses `pattern`; empty where it does not.
std::string pattern_problem(const std::string& pattern);

/// Compares two JSON numbers without rounding either.
bool is_less(const Json& left, const Json& right);

/// A JSON number as text: `0.00001`, which more programs read than `1e-05`, unless that is very long.
std::string number_text(const Json& number);

/// Turns a path argument into the text that the program gets, or refuses it. This keeps I/O out of op/.
using PathResolver = std::function<Result<std::string>(const std::string& path)>;

/// Arguments that have passed `validate`, which is their only maker.
class Arguments {
 public:
  /// An object in declared order, with defaults filled in and absent arguments left out.
  [[nodiscard]] const Json& values() const { return values_; }
  /// The `number`s of `values` in the same places, as a program gets them: as typed, if they came as text.
  [[nodiscard]] const Json& number_texts() const { return number_texts_; }

 private:
  Arguments(Json values, Json number_texts)
      : values_(std::move(values)), number_texts_(std::move(number_texts)) {}
  friend Result<Arguments> validate(const Op& op, const Json& input, const PathResolver& resolve);
  Json values_;
  Json number_texts_;
};

/// `input` is an object, or null for no arguments. A number, boolean, list or object given as a string
/// is decoded once, so a command line can pass every value as the text that was typed.
Result<Arguments> validate(const Op& op, const Json& input, const PathResolver& resolve);

}  // namespace opkit
