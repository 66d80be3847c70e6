#include "call/capture.hpp"
#include "call/execute.hpp"
#include "call/verdict.hpp"
#include "policy/confinement.hpp"
#include "policy/environment.hpp"
#include "policy/write_watch.hpp"

namespace opkit {
namespace {

Launch launch_of(const Site& site, const Clearance& clearance) {
  const Plan& plan = clearance.plan;
  const Op& op = *plan.op;
  Launch launch{.argv = plan.argv, .environment = build_environment(site, op.grants), .cwd = plan.cwd, .input = plan.input,
                .timeout = plan.timeout, .ceilings = ceilings_for(op.limits)};
  for (const auto& [name, value] : op.env) launch.environment[name] = value;
  for (const auto& [name, value] : clearance.secrets) launch.environment[name] = value;
  launch.environment["PWD"] = plan.cwd;
  launch.program = find_program(plan.argv[0], plan.cwd, launch.environment["PATH"]).value_or("");
  return launch;
}

}  // namespace

Result<std::unique_ptr<Child>> prepare_child(const Site& site, const Grants& grants, const CallOptions& options) {
  auto isolation = isolation_for(site, grants);
  if (!isolation) return fail(isolation.error());
  isolation->pass_stdin = options.pass_stdin;
  return std::make_unique<Child>(*isolation);
}

Result<CallResult> execute_program(const Site& site, const Clearance& clearance, const CallOptions& options,
                                   const std::string& id, std::unique_ptr<Child> child) {
  const Plan& plan = clearance.plan;
  const Op& op = *plan.op;
  if (options.mode == CallMode::preview) return fail(Outcome::unavailable, "previews are not built yet");
  if (!op.grants.hosts.empty()) return fail(Outcome::unavailable, "host lists are not built yet");
  if (options.stop.stop_requested()) return fail(Outcome::cancelled, "the call was cancelled before it started");
  if (!child) {
    auto prepared = prepare_child(site, op.grants, options);
    if (!prepared) return fail(prepared.error());
    child = std::move(*prepared);
  }
  Launch launch = launch_of(site, clearance);
  if (launch.program.empty()) return program_missing(plan);

  Placeholders placeholders;
  Strings absent_protected;
  if (op.grants.sandbox) {
    if (auto made = placeholders.create(plan.reach); !made) return fail(made.error());
    Confinement confinement = confine(site, plan.reach, op.grants, launch.program);
    launch.policy = std::move(confinement.policy);
    absent_protected = std::move(confinement.absent_protected);
    if (!launch.policy.cache.empty()) launch.environment.emplace("XDG_CACHE_HOME", launch.policy.cache);
  }
  if (auto started = child->start(launch); !started) return fail(started.error());

  Capture capture(op, clearance.secrets, options);
  const Run run = follow(*child, launch.ceilings, [&](Stream stream, std::string_view bytes) { return capture.add(stream, bytes); }, options.stop);
  CallResult result = judge(site, plan, launch, run);
  if (run.ending.start_error != 0) return result;
  result.sandbox = child->level();
  result.notes = quarantine(site, absent_protected, id);
  capture.finish(result);
  return result;
}

}  // namespace opkit
