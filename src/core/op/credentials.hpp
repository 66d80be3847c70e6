#pragma once

#include <string_view>

namespace opkit {

/// Whether a variable of this name likely holds a token or a password, and not just the path of one.
bool looks_like_credential(std::string_view name);

}  // namespace opkit
