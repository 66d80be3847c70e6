#pragma once

#include <string>
#include <string_view>

#include "core/op/template.hpp"

// Keeps a value inside the quotes that a template puts around it.
namespace opkit {

/// Sets `quotes`, `own_quote` and `unclear` of each placeholder.
void mark_quotes(Template& pieces);

/// The text that `value` puts in the place of `piece`, for `program` to read. Where the value could break
/// out of that place, the error is `invalid` and its message follows the argument's name.
Result<std::string> filtered(const TemplatePiece& piece, const Json& value, std::string_view program);

}  // namespace opkit
