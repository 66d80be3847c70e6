#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "core/op/arguments.hpp"
#include "core/op/template.hpp"
#include "opkit/op.hpp"

namespace opkit {

/// Null where the op declares no such argument.
const Argument* argument_named(const Op& op, std::string_view name);

/// The op's `run` with its placeholders filled. A value that would read as an option, or break out of the
/// quotes around it, is `invalid`.
Result<Strings> expand_argv(const Op& op, const Arguments& arguments);

/// The op's standard input; nothing where it has none.
Result<std::optional<std::string>> expand_stdin(const Op& op, const Arguments& arguments);

/// The elements of `run` that hold no placeholder, as the program gets them.
Strings literal_elements(const Op& op);

}  // namespace opkit
