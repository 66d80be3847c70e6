#pragma once

#include <optional>
#include <vector>

#include "core/store/scratch.hpp"
#include "sandbox/policy/tool_places.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

/// Lets the tools that a call uses read the user's stores and add to them, without changing them, and
/// points them there. What they add lasts only if the policy has a cache. A store that cannot be set up is
/// left out. The result must outlive the command.
std::optional<ScratchFolder> lend_tool_stores(const Context& context, const std::vector<FoundPlace>& places,
                                              Network network, Launch& launch);

}  // namespace opkit
