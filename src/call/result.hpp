#pragma once

#include <string_view>

#include "opkit/call.hpp"

namespace opkit {

std::string_view name_of(SandboxLevel level);

/// The reverse of `CallResult::to_json`. What is missing or of the wrong type keeps its default.
CallResult result_from_json(const Json& json);

}  // namespace opkit
