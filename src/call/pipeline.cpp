#include "call/pipeline.hpp"

#include "call/approval.hpp"
#include "call/execute.hpp"
#include "call/gate_run.hpp"
#include "call/record.hpp"
#include "call/refusals.hpp"
#include "call/remotes.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/store/secrets.hpp"
#include "sandbox/policy/environment.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit {
namespace {

Result<void> require_approval(const Context& context, const Plan& plan, const CallSettings& options) {
  if (!plan.is_destructive() || options.mode != CallMode::run) return {};
  if (plan.words.needs_approval) {
    return seek_approval(
        options, shown_plan(context, plan),
        fmt::format("{} needs approval for {}", plan.op->name, in_quotes(*plan.words.needs_approval)),
        fmt::format("the user can approve this call with `{} {} --yes --args {}`", context.run_command,
                    plan.op->name, printable(shell_words({dump_json(plan.arguments)}))));
  }
  return seek_approval(
      options, shown_plan(context, plan), plan.op->name + " is destructive, and was not approved",
      fmt::format(
          "the user can approve one call with `{} {} --yes`; --dry-run and --preview need no approval",
          context.run_command, plan.op->name));
}

Result<Trust> trust_for(const Context& context, const Plan& plan) {
  const Op& op = plan.declared ? *plan.declared : *plan.op;
  auto trust = plan.carried_trust ? carry_trust(*plan.carried_trust, context, op, plan.resolved_grants)
                                  : require_trust(context, op, plan.resolved_grants);
  if (!trust || !plan.has_callers_cwd) return trust;
  // In another folder, the op's script or Makefile is another file.
  Op moved = op;
  moved.cwd = plan.cwd;
  return carry_trust(*trust, context, moved, plan.resolved_grants);
}

// Takes the plan only if it may run.
Result<AuthorisedCall> authorise(const Context& context, Plan& plan, const CallSettings& options) {
  auto trust = trust_for(context, plan);
  auto secrets =
      trust.and_then([&](const Trust& given) { return bind_remotes(context, given, plan); }).and_then([&] {
        return find_secrets(context, plan.op->grants.secrets);
      });
  if (!secrets) return fail(secrets.error());
  if (auto approved = require_approval(context, plan, options); !approved) return fail(approved.error());
  // The op's files may have changed while a person was deciding.
  if (plan.is_destructive()) trust = trust_for(context, plan);
  if (!trust) return fail(trust.error());
  return AuthorisedCall{std::move(plan), std::move(*trust), std::move(*secrets)};
}

CallResult dry_run(const Context& context, Plan plan) {
  const auto trusted = trust_for(context, plan).and_then([&](const Trust& given) {
    return bind_remotes(context, given, plan);
  });
  CallResult result{.op = plan.op->name};
  result.plan = shown_plan(context, plan);
  if (plan.standing && !plan.standing->applied.empty()) {
    result.details["standing_grants"] = grants_json(context, plan.standing->applied);
    result.notes.push_back("from `opkit allow`: " + allow_flags(context, plan.standing->applied));
  }
  if (!trusted) {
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

// An error means that nothing has run, and only trying tells what this machine's sandbox can offer. `running`
// is set to the plan that does run, if leaving out standing grants helps.
void retry_with_less(const Context& context, const AuthorisedCall& authorised, const CallSettings& options,
                     Recorder& recorder, Result<CallResult>& executed, std::optional<Plan>& running) {
  for (auto& plan : with_fewer_connections(context, authorised.plan, executed.error())) {
    running = std::move(plan);
    const AuthorisedCall lesser{*running, authorised.trust, authorised.secrets};
    auto again = guarded([&] { return execute_program(context, lesser, options, recorder, nullptr); });
    if (!again && again.error().outcome == Outcome::unavailable) continue;
    executed = std::move(again);
    return;
  }
  running.reset();
}

// The record of a call whose processes outlasted its answer is replaced, if they have changed or tried more.
void record_later_deeds(const CallResult& answered, const CallResult& whole,
                        const std::function<CallResult(CallResult)>& record) {
  CallResult later = answered;
  later.changes = whole.changes;
  if (whole.details.is_object()) later.details.update(whole.details);
  if (later.to_json() != answered.to_json()) record(std::move(later));
}

CallResult perform(const Context& context, const AuthorisedCall& authorised, const CallSettings& given,
                   Recorder& recorder, std::unique_ptr<Placement> placement, const Amendment& amend = {}) {
  const Plan& plan = authorised.plan;
  const auto complete = [&](CallResult result) {
    if (result.exit_code) result.notes.insert(result.notes.end(), plan.notes.begin(), plan.notes.end());
    if (amend) amend(result);
    if (given.amend) given.amend(result);
    offer_standing_grants(context, plan, result);
    return result;
  };
  std::optional<Plan> lesser;
  const auto record = [&](CallResult result) {
    return recorder.finish(std::move(result), plan.op->name, lesser ? &*lesser : &plan, authorised.secrets);
  };
  std::optional<CallResult> answered;
  CallSettings options = given;
  if (given.answer_early) {
    options.answer_early = [&](const CallResult& result) {
      answered = complete(result);
      given.answer_early(record(*answered));
    };
  }
  auto gate = guarded([&] { return GateOutsideCheck::begin(context, plan, options); });
  auto executed = guarded([&]() -> Result<CallResult> {
    if (!gate) return fail(gate.error());
    return plan.op->handler ? execute_function(context, plan, options, recorder.id())
                            : execute_program(context, authorised, options, recorder, std::move(placement));
  });
  if (!executed && executed.error().outcome == Outcome::unavailable)
    retry_with_less(context, authorised, options, recorder, executed, lesser);
  if (answered) {
    if (executed) record_later_deeds(*answered, *executed, record);
    return std::move(*answered);
  }
  CallResult result = record(complete(executed ? std::move(*executed) : CallResult::from(executed.error())));
  if (gate) gate->end(result);
  return result;
}

}  // namespace

tl::expected<AuthorisedCall, CallResult> authorise_call(const Context& context, const Request& request,
                                                        const CallSettings& options) {
  Recorder recorder(context, options);
  const std::string& name = request.op->name;
  auto plan = guarded([&] { return make_plan(context, request); });
  const auto stop_at = [&](CallResult result) {
    const Secrets secrets = available_secrets(context, request.op->grants.secrets);
    if (result.plan) mask_plan(Masker(secrets), *result.plan);
    return tl::unexpected(recorder.finish(std::move(result), name, plan ? &*plan : nullptr, secrets));
  };
  if (!plan) return stop_at(CallResult::from(plan.error()));
  if (options.mode == CallMode::dry_run) return stop_at(dry_run(context, *plan));
  auto authorised = guarded([&] { return authorise(context, *plan, options); });
  if (!authorised) return stop_at(CallResult::from(authorised.error()));
  return std::move(*authorised);
}

CallResult perform_call(const Context& context, const AuthorisedCall& authorised, const CallSettings& options,
                        const std::string& id, const Amendment& amend) {
  Recorder recorder(context, options, id);
  // Time has passed, and the op's files may have changed.
  const Plan& plan = authorised.plan;
  auto trust = trust_for(context, plan);
  if (!trust)
    return recorder.finish(CallResult::from(trust.error()), plan.op->name, &plan, authorised.secrets);
  return perform(context, {plan, std::move(*trust), authorised.secrets}, options, recorder, nullptr, amend);
}

CallResult call_op(const Context& context, const Request& request, const CallSettings& options) {
  // Namespaces are slow to make, so that starts before the checks. Nothing runs in them unless those pass.
  std::unique_ptr<Placement> placement;
  const Op& op = *request.op;
  if (!op.handler && options.mode == CallMode::run && !may_need_approval(op) &&
      op.remotes == RemoteAccess::none) {
    placement = prepare_sandbox(context, op, request.literal_argv.value_or(Strings()), request.in_check,
                                options, keeper::Starting::never)
                    .value_or(nullptr);
  }
  auto authorised = authorise_call(context, request, options);
  if (!authorised) return std::move(authorised.error());
  Recorder recorder(context, options);
  return perform(context, *authorised, options, recorder, std::move(placement));
}

CallResult refuse_call(const Context& context, std::string_view op, Error error, const CallSettings& options,
                       const Strings& secret_names) {
  const Secrets secrets = available_secrets(context, secret_names);
  return Recorder(context, options).finish(CallResult::from(std::move(error)), op, nullptr, secrets);
}

}  // namespace opkit
