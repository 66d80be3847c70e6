#pragma once

#include <optional>
#include <string>

#include "core/base/text.hpp"
#include "core/op/arguments.hpp"

namespace opkit {

/// The op's `run` with its placeholders filled. A value that would read as an option is `invalid`.
Result<Strings> expand_argv(const Op& op, const Arguments& arguments);

/// The op's standard input; nothing where it has none.
std::optional<std::string> expand_stdin(const Op& op, const Arguments& arguments);

/// The elements of `run` that hold no placeholder, as the program gets them.
Strings literal_elements(const Op& op);

}  // namespace opkit
