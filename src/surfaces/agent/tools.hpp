#pragma once

#include "core/base/text.hpp"
#include "opkit/agent.hpp"

namespace opkit {

/// `agent_tools`, and also the built-ins of these names, such as `log`, which agents must be allowed to call.
Result<AgentTools> agent_tools_with(const Toolbox& toolbox, const Strings& builtin_names);

}  // namespace opkit
