#pragma once

#include <string>

#include "opkit/op.hpp"

namespace opkit {

/// An argument's limits and default in a few words, such as "1 to 200; default 10"; may be empty.
std::string limits_in_words(const Argument& argument);

/// A short JSON Schema of the op's arguments. Descriptions restate the limits, which some hosts drop.
Json input_schema(const Op& op);

}  // namespace opkit
