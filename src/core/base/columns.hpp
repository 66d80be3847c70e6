#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "opkit/json.hpp"

namespace opkit {

using Rows = std::vector<Strings>;

/// One line a row, in aligned columns. A line break inside a cell becomes a space.
std::string columns(Rows rows, std::string_view indent = "");

/// A blank line, a heading and indented columns; nothing where there are no rows.
std::string section(std::string_view heading, Rows rows);

/// A value for a person: a string bare, a list of strings as shell words, anything else as JSON.
std::string in_words(const Json& value);

/// A row for each member of an object.
Rows member_rows(const Json& object);

}  // namespace opkit
