#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "call/settings.hpp"
#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit {

/// The named gates, or all of them, in declared order. Having none is `bad_config`.
Result<std::vector<const Op*>> choose_gates(const Catalog& catalog, const Strings& names);

/// One op of a check.
struct Step {
  std::shared_ptr<const Op> op;
  bool is_gate = true;  ///< Else it runs only because a gate needs it.
  bool ran = false;     ///< Else something that it needs did not pass, and it has that outcome.
  CallResult result;
  Json blocked_by;  ///< Then the `op`, `id` and `message` of the call that did not pass.
};

/// The gates and all that they need, in declared order.
Result<std::vector<Step>> plan_steps(const std::shared_ptr<const Catalog>& catalog, const Strings& names);

/// Runs the steps side by side, each as soon as what it needs has passed. `call` runs on several threads.
void run_steps(std::vector<Step>& steps, const std::function<CallResult(const Step&)>& call);

/// Through the pipeline, with an hour unless the op says otherwise.
CallResult call_step(const Context& context, std::shared_ptr<const Op> op, const CallSettings& options,
                     std::optional<Trust> carried_trust = {});

/// The `pass_env` names of all that a gate needs.
Strings variables_of_needs(const Catalog& catalog, const Op& gate);

/// " after 3 failures on this content", or nothing.
std::string after_failures(std::size_t count);

/// "a, b, c and 5 more".
std::string name_some(const Strings& paths);

}  // namespace opkit
