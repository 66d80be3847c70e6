#pragma once

#include <cstddef>
#include <string>

#include "opkit/op.hpp"

// One argument's value against its type and limits. Errors are `invalid` and name the argument.
namespace opkit {

/// The hint for a value that is missing or wrong.
std::string what_it_takes(const Argument& argument);

inline constexpr std::size_t max_list_items = 100'000;

/// `given` as one item of the argument's type, whatever its limits.
Result<Json> typed_item(const Argument& argument, const Json& given);

/// `given` as the argument's value, an array for a list, within every limit but the pattern.
Result<Json> checked_value(const Argument& argument, const Json& given);

/// Compiles the pattern, if there is one, and holds a checked value to it. A bad pattern is `bad_config`.
Result<void> check_pattern(const Argument& argument, const Json& value);

/// Why RE2 refuses `pattern`; empty where it does not.
std::string pattern_problem(const std::string& pattern);

/// Compares two JSON numbers without rounding either.
bool is_less(const Json& left, const Json& right);

}  // namespace opkit
