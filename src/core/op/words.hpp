#pragma once

#include <string>

#include "core/base/text.hpp"
#include "opkit/op.hpp"

// How a call is spelled on a command line.
namespace opkit {

/// Such as `--max-count`.
std::string flag_name_of(const Argument& argument);
/// What help calls a value, such as `PATH`; empty for a boolean.
std::string value_name_of(const Argument& argument);

/// The words, from the op's name on, that give these arguments.
Strings op_words(const Op& op, const Json& arguments);

}  // namespace opkit
