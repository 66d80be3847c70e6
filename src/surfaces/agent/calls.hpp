#pragma once

#include <functional>
#include <span>

#include "call/settings.hpp"
#include "core/output/masker.hpp"
#include "opkit/agent.hpp"

namespace opkit::agent {

struct CallContext {
  const AgentTools& tools;
  const Catalog& offered;
  const Secrets& withheld;  ///< An op that asks for one of these is denied.
  CallOptions options;
};

/// Neighbouring calls that only read run side by side; any other runs alone, after those before it.
/// `on_result` is called on this thread, in call order. Once it returns false, nothing more starts.
void run_calls(std::span<const ToolCall> calls, const CallContext& context,
               const std::function<bool(const ToolCall&, CallResult)>& on_result);

}  // namespace opkit::agent
