#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/op/definition.hpp"

// An op's `output_schema`: the part of JSON Schema that opkit can check.
namespace opkit {

/// A keyword that would not be checked, or a value that its keyword does not take.
std::optional<Flaw> find_output_schema_flaw(const Op& op);

/// The first way in which `value` breaks `schema`, such as ".items[2].id must be an integer, not 'a'".
/// The schema has no flaw; a null one takes anything.
std::optional<std::string> find_violation(const Json& schema, const Json& value);

/// The schema of a result's `data`, or null. For JSON Lines, `output_schema` is that of one line.
Json data_schema(const Op& op);

/// The same for a client that validates. It leaves out patterns, which are RE2's and not JavaScript's.
Json portable_data_schema(const Op& op);

/// What a success gives, such as `{id: integer, tags?: [string]}` or "an image"; may be empty.
std::string result_in_words(const Op& op);

}  // namespace opkit
