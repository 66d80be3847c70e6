#include "call/pipeline.hpp"

#include "call/execute.hpp"
#include "call/gate_run.hpp"
#include "call/record.hpp"
#include "core/base/digest.hpp"
#include "core/store/secrets.hpp"
#include "sandbox/policy/environment.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit {
namespace {

Result<void> require_approval(const Site& site, const Plan& plan, const CallSettings& options) {
  if (plan.op->grants.effect != Effect::destructive || options.mode != CallMode::run) return {};
  if (options.approve && options.approve(shown_plan(site, plan))) return {};
  return fail(
      Outcome::denied, plan.op->name + " is destructive, and was not approved",
      fmt::format(
          "the user can approve one call with `{} {} --yes`; --dry-run and --preview need no approval",
          site.run_command, plan.op->name));
}

Result<Trust> trust_for(const Site& site, const Plan& plan) {
  return plan.carried_trust ? carry_trust(*plan.carried_trust, site, *plan.op, plan.reach)
                            : require_trust(site, *plan.op, plan.reach);
}

// Takes the plan only if it may run.
Result<Clearance> authorise(const Site& site, Plan& plan, const CallSettings& options) {
  const Op& op = *plan.op;
  auto trust = trust_for(site, plan);
  auto secrets = trust.and_then([&](const Trust&) { return find_secrets(site, op.grants.secrets); });
  if (!secrets) return fail(secrets.error());
  if (auto approved = require_approval(site, plan, options); !approved) return fail(approved.error());
  // The op's files may have changed while a person was deciding.
  if (op.grants.effect == Effect::destructive) trust = trust_for(site, plan);
  if (!trust) return fail(trust.error());
  return Clearance{std::move(plan), std::move(*trust), std::move(*secrets)};
}

CallResult dry_run(const Site& site, const Plan& plan) {
  CallResult result{.op = plan.op->name};
  result.plan = shown_plan(site, plan);
  if (const auto trusted = trust_for(site, plan); !trusted) {
    result.notes.push_back("a real call would be denied: " + trusted.error().message);
  }
  return result;
}

void mask_plan(const Masker& masker, CallPlan& plan) {
  for (auto& word : plan.argv) word = masker.mask(word);
  for (auto& [name, value] : plan.env) value = masker.mask(value);
  if (plan.input) plan.input = masker.mask(*plan.input);
  masker.mask_strings(plan.arguments);
}

// Turns a fault in opkit into an outcome, so that no surface has to.
template <class Step>
auto guarded(Step step) -> decltype(step()) {
  try {
    return step();
  } catch (const std::exception& fault) {
    return fail(Outcome::internal, fault.what());
  }
}

CallResult perform(const Site& site, const Clearance& clearance, const CallSettings& options,
                   Recorder& recorder, std::unique_ptr<Child> child, const Amendment& amend = {}) {
  const Plan& plan = clearance.plan;
  auto gate = guarded([&] { return GateOutsideCheck::begin(site, plan, options); });
  auto executed = guarded([&]() -> Result<CallResult> {
    if (!gate) return fail(gate.error());
    return plan.op->handler ? execute_function(site, plan, options, recorder.id())
                            : execute_program(site, clearance, options, recorder.id(), std::move(child));
  });
  CallResult result = executed ? std::move(*executed) : CallResult::from(executed.error());
  if (amend) amend(result);
  result = recorder.finish(std::move(result), plan.op->name, &plan, clearance.secrets);
  if (gate) gate->end(result);
  return result;
}

}  // namespace

tl::expected<Clearance, CallResult> clear_call(const Site& site, const Request& request,
                                               const CallSettings& options) {
  Recorder recorder(site, options);
  const std::string& name = request.op->name;
  auto plan = guarded([&] { return make_plan(site, request); });
  const auto stop_at = [&](CallResult result) {
    const Secrets secrets = available_secrets(site, request.op->grants.secrets);
    if (result.plan) mask_plan(Masker(secrets), *result.plan);
    return tl::unexpected(recorder.finish(std::move(result), name, plan ? &*plan : nullptr, secrets));
  };
  if (!plan) return stop_at(CallResult::from(plan.error()));
  if (options.mode == CallMode::dry_run) return stop_at(dry_run(site, *plan));
  auto clearance = guarded([&] { return authorise(site, *plan, options); });
  if (!clearance) return stop_at(CallResult::from(clearance.error()));
  return std::move(*clearance);
}

CallResult perform_call(const Site& site, const Clearance& clearance, const CallSettings& options,
                        const std::string& id, const Amendment& amend) {
  Recorder recorder(site, options, id);
  // Time has passed, and the op's files may have changed.
  const Plan& plan = clearance.plan;
  auto trust = trust_for(site, plan);
  if (!trust)
    return recorder.finish(CallResult::from(trust.error()), plan.op->name, &plan, clearance.secrets);
  return perform(site, {plan, std::move(*trust), clearance.secrets}, options, recorder, nullptr, amend);
}

CallResult call_op(const Site& site, const Request& request, const CallSettings& options) {
  // Namespaces are slow to make, so that starts before the checks. Nothing runs in them unless those pass.
  std::unique_ptr<Child> child;
  const Op& op = *request.op;
  if (!op.handler && options.mode == CallMode::run && op.grants.effect != Effect::destructive) {
    child = prepare_child(site, op.grants, options).value_or(nullptr);
  }
  auto clearance = clear_call(site, request, options);
  if (!clearance) return std::move(clearance.error());
  Recorder recorder(site, options);
  return perform(site, *clearance, options, recorder, std::move(child));
}

CallResult refuse_call(const Site& site, std::string_view op, Error error, const CallSettings& options,
                       const Strings& secret_names) {
  const Secrets secrets = available_secrets(site, secret_names);
  return Recorder(site, options).finish(CallResult::from(std::move(error)), op, nullptr, secrets);
}

}  // namespace opkit
