#pragma once

#include "core/base/json.hpp"

namespace opkit {

/// A parsed value takes up to twenty times the room of its text, and a call's arguments are copied.
inline constexpr std::size_t max_request_values = 500'000;

/// `parse_json` for what a caller sends. It stops at the value that is one too many.
Result<Json> parse_request_json(std::string_view text);

}  // namespace opkit
