#pragma once

#include <string_view>

namespace opkit {

inline constexpr std::string_view version = OPKIT_VERSION;

}  // namespace opkit
