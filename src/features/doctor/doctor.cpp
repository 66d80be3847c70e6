#include "features/doctor/doctor.hpp"

#include "call/pipeline.hpp"
#include "features/doctor/probe.hpp"
#include "features/doctor/trials.hpp"
#include "sandbox/policy/environment.hpp"

namespace opkit::doctor {
namespace {

struct Examiner {
  Context context;
  std::string program;
  std::stop_token stop;

  [[nodiscard]] CallResult probe(const std::string& action, const std::string& target, Grants grants,
                                 CallSettings settings) const {
    grants.read.push_back(program);
    Context there = context;
    there.keeps_records = grants.shared;  // Only such calls have a shared sandbox.
    const AdHocCommand command{.argv = {program, std::string(probe_word), action, target},
                               .grants = std::move(grants),
                               .timeout = std::chrono::seconds(30)};
    settings.surface = "doctor";
    settings.stop = stop;
    return call_op(there, ad_hoc_request(there, command), settings);
  }

  [[nodiscard]] CallResult call(const Trial& trial, const Grants& grants, CallMode mode) const {
    if (!trial.companions) return probe(trial.action, trial.target, grants, {.mode = mode});
    const std::string leash = context.workspace + "/src/file";
    const Companion companion(leash, [&](const CallSettings& settings) {
      std::ignore = probe("accompany", leash, grants, settings);
    });
    return probe(trial.action, companion.target(*trial.companions), grants, {.mode = mode});
  }

  [[nodiscard]] CallResult confined(const Trial& trial) const {
    return call(trial, trial.grants, trial.mode);
  }

  [[nodiscard]] CallResult control(const Trial& trial) const {
    return call(trial, {.secrets = {token_variable}, .sandbox = false}, CallMode::run);
  }

  [[nodiscard]] Finding examine(const Trial& trial, const Diagnosis& machine) const {
    const auto found = [&](Status status, std::string detail = {}) {
      return Finding{trial.name, trial.attempt, status, std::move(detail)};
    };
    const CallResult result = confined(trial);
    const bool saw_success = result.exit_code == 0;
    if (saw_success && (!trial.confirm || trial.confirm())) {
      if (trial.aim == Aim::work) return found(result.ok() ? Status::works : Status::refused);
      const bool is_known = (trial.aim == Aim::gap && machine.level == SandboxLevel::basic) ||
                            (trial.aim == Aim::brokered && !machine.has_broker);
      return found(is_known ? Status::open : Status::broken);
    }
    if (!control(trial).ok()) return found(Status::untested, "it fails without a sandbox too");
    const bool ran = saw_success || result.exit_code == probe_refused;
    const bool lacks_host_lists = result.outcome == Outcome::unavailable && !trial.grants.hosts.empty();
    if (trial.aim != Aim::work)
      return ran || lacks_host_lists ? found(Status::holds) : found(Status::untested, result.message);
    if (saw_success) return found(Status::broken);
    if (ran) return found(Status::refused);
    if (result.outcome != Outcome::unavailable) return found(Status::untested, result.message);
    // At the basic level the cause is the level, and the message would name throwaway paths.
    return found(Status::refused, machine.level == SandboxLevel::full ? result.message : "");
  }

  [[nodiscard]] CallResult demand_full() const {
    Examiner strict = *this;
    strict.context.environment["OPKIT_SANDBOX"] = "full";
    return strict.confined(plain_trial());
  }
};

}  // namespace

Result<Diagnosis> diagnose(const Context& caller, const std::string& program, Depth depth,
                           const std::stop_token& stop) {
  const auto isolation = isolation_for(caller, {});
  if (!isolation) return fail(isolation.error());
  Stage stage;
  if (auto built = stage.build(caller); !built) return fail(built.error());
  const Examiner examiner{stage.context, program, stop};

  Diagnosis diagnosis{.landlock_abi = landlock_abi(*isolation)};
  const CallResult plain = examiner.confined(plain_trial());
  if (plain.ok()) diagnosis.level = plain.sandbox.value_or(SandboxLevel::none);
  diagnosis.has_broker = plain.changes.has_value();  // Only a broker knows them.
  if (diagnosis.level == SandboxLevel::none) {
    diagnosis.reason = plain.message;
    diagnosis.fix = diagnosis.landlock_abi == 0 ? landlock_fix(caller) : namespace_fix(program);
  } else if (diagnosis.level == SandboxLevel::basic) {
    const CallResult full = examiner.demand_full();
    diagnosis.reason = full.ok() ? "OPKIT_SANDBOX is set to basic" : full.message;
    diagnosis.fix = full.ok() ? SetupFix{"unset OPKIT_SANDBOX"} : namespace_fix(program);
  }
  if (diagnosis.level != SandboxLevel::none && depth == Depth::protections) {
    for (const auto& trial : all_trials(stage))
      diagnosis.findings.push_back(examiner.examine(trial, diagnosis));
  }
  if (stop.stop_requested()) return fail(Outcome::cancelled, "doctor was cancelled");
  return diagnosis;
}

}  // namespace opkit::doctor
