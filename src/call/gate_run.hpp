#pragma once

#include <optional>

#include "call/ledger/ledger.hpp"
#include "call/plan.hpp"
#include "call/settings.hpp"

namespace opkit {

/// What the ledger keeps of a gate's call that has just ended, as `GateRun::facts`.
Json gate_facts(const Context& context, const Plan* plan, const CallResult& result);

/// Accompanies a call, so that a gate that fails outside a check ends its pass on that content.
/// It does nothing for another op, or for a gate with arguments that a check would not give it.
class GateOutsideCheck {
 public:
  /// Fails where the gate has passed on this content and a failure could not be stored.
  static Result<GateOutsideCheck> begin(const Context& context, const Plan& plan,
                                        const CallSettings& options);

  void end(CallResult& result);

 private:
  GateOutsideCheck(const Context& context, const Plan& plan) : context_(&context), plan_(&plan) {}
  [[nodiscard]] GateRun run_on_this_content() const;

  const Context* context_;
  const Plan* plan_;
  bool applies_ = false;
  bool has_checks_limits_ = true;
  std::optional<GateRun> run_;
  OpenRun open_;
};

}  // namespace opkit
