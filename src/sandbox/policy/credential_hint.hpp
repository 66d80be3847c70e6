#pragma once

#include <string>
#include <vector>

#include "sandbox/policy/hints.hpp"
#include "sandbox/policy/tool_places.hpp"

namespace opkit {

/// Where a registry has turned a tool away whose credential the sandbox holds back, names the file.
std::string credential_hint(const Mishap& mishap, const std::vector<FoundPlace>& places);

}  // namespace opkit
