#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "opkit/json.hpp"
#include "opkit/outcome.hpp"

namespace opkit {

/// An empty object with room for its members. One that grows copies them all, deeply.
inline Json object_for(std::size_t members) {
  Json object(Json::value_t::object);
  object.get_ref<Json::object_t&>().reserve(members);
  return object;
}

inline constexpr std::size_t max_json_depth = 128;

/// The only way in for outside JSON: linear in its size and bounded in depth. Errors are `invalid`.
/// Of a repeated key, the last value counts.
Result<Json> parse_json(std::string_view text);

/// The same, but nothing where the text holds an integer beyond 64 bits, which `parse_json` rounds.
Result<std::optional<Json>> parse_exact_json(std::string_view text);

/// Equal in any order of keys, with numbers by their exact value. The library's `==` takes -1 for 2^64 - 1.
bool same_json(const Json& left, const Json& right);

/// One line unless `indent` is given. Invalid UTF-8 becomes U+FFFD.
std::string dump_json(const Json& value, int indent = -1);

/// The member `key`, or null where it is missing or `object` is no object.
const Json& member(const Json& object, std::string_view key);

/// The member's text, or "" where it is not a string.
const std::string& text_member(const Json& object, std::string_view key);

}  // namespace opkit
