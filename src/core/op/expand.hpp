#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "core/op/arguments.hpp"
#include "opkit/op.hpp"

namespace opkit {

/// Literal text, never empty, or the name in a placeholder.
struct TemplatePiece {
  std::string text;
  bool placeholder = false;
};

/// Whether `name` can stand in a placeholder: `[a-z][a-z0-9_]*`.
bool is_identifier(std::string_view name);

/// Whether `name` can follow a dot there: `[A-Za-z0-9_-]+`.
bool is_field_name(std::string_view name);

/// `{name}` is a placeholder, `{{name}}` is the text `{name}`, and all other braces are literal.
std::vector<TemplatePiece> parse_template(std::string_view text);

/// The names in the placeholders of `text`, in order.
Strings placeholders_in(std::string_view text);

/// Null where the op declares no such argument.
const Argument* argument_named(const Op& op, std::string_view name);

/// The op's `run` with its placeholders filled. A value that would read as an option is `invalid`.
Result<Strings> expand_argv(const Op& op, const Arguments& arguments);

/// The op's standard input; nothing where it has none.
std::optional<std::string> expand_stdin(const Op& op, const Arguments& arguments);

/// The elements of `run` that hold no placeholder, as the program gets them.
Strings literal_elements(const Op& op);

}  // namespace opkit
