#pragma once

#include <string_view>

#include "opkit/call.hpp"

namespace opkit {

std::string_view name_of(SandboxLevel level);

}  // namespace opkit
