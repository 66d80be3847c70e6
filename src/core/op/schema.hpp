#pragma once

#include <string>

#include "opkit/op.hpp"

namespace opkit {

/// An argument's limits and default in a few words, such as "1 to 200; default 10"; may be empty.
std::string limits_in_words(const Argument& argument);

/// Such as "1 to 200" or "at least 0"; empty without `min` and `max`.
std::string range_in_words(const Argument& argument);
/// Such as "one of red, green"; empty without `choices`.
std::string choices_in_words(const Argument& argument);
/// Such as "a list of paths".
std::string type_in_words(const Argument& argument);
/// The type with its limits, such as "an integer (1 to 200; default 10)".
std::string argument_in_words(const Argument& argument);

struct FieldInWords {
  std::string path;   ///< From the argument's own object, such as `range.from` or `tags[].name`.
  std::string words;  ///< Its description, type and limits.
};

/// An argument's fields at every depth, in declared order.
std::vector<FieldInWords> fields_in_words(const Argument& argument);

/// A short JSON Schema of the op's arguments. Descriptions restate the limits, which some hosts drop.
Json input_schema(const Op& op);

}  // namespace opkit
