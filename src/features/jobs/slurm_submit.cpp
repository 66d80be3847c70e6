#include <algorithm>

#include "call/record.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/store/secrets.hpp"
#include "features/jobs/owner.hpp"
#include "features/jobs/slurm.hpp"
#include "sandbox/os/this_program.hpp"

namespace opkit {
namespace {

// Paths reach it as arguments, so its shell interprets none of them.
constexpr std::string_view batch_script = "#!/bin/sh\nexec \"$@\"\n";

Variables callers_variables(const Context& context, std::initializer_list<const char*> names) {
  Variables variables;
  for (const char* name : names) {
    if (context.environment.contains(name)) variables[name] = context.variable(name);
  }
  return variables;
}

Variables cluster_variables(const Context& context) {
  return callers_variables(context, {"SLURM_CONF", "SLURM_CONF_SERVER"});
}

// Slurm stores this, and gives it to opkit on the node, which builds the command's own from it.
Variables node_environment(const Context& context, const Grants& grants) {
  Variables variables = build_environment(context, grants);
  variables.merge(cluster_variables(context));
  variables.merge(
      callers_variables(context, {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "OPKIT_SANDBOX",
                                  "OPKIT_LANDLOCK_ABI", "OPKIT_KEEP_BYTES", "OPKIT_KEEP_FOR",
                                  "SBATCH_ACCOUNT", "SBATCH_PARTITION", "SBATCH_QOS", "SBATCH_RESERVATION"}));
  variables["OPKIT_STATE_DIR"] = context.state;
  return variables;
}

// Gives Slurm's id for the job.
Result<std::string> run_sbatch(const Context& context, const std::string& id, const Grants& grants,
                               const SlurmRequest& request) {
  const auto program = this_program_path();
  if (!program) return fail(Outcome::unavailable, "opkit's own file has gone, so no node could run it");
  Strings argv{"sbatch",
               "--parsable",
               "--no-requeue",
               "--export=ALL",
               "--propagate=NONE",
               "--nodes=1",
               "--ntasks=1",
               "--chdir=/",
               "--open-mode=append",
               "--job-name=" + slurm_job_name(id),
               "--output=" + sbatch_file_name(job_file(context, id, "slurm.log"))};
  std::ranges::move(sbatch_options(request), std::back_inserter(argv));
  argv.insert(argv.end(), {job_file(context, id, "batch.sh"), *program, "-C", context.start, "job",
                           "supervise", "--slurm", id});
  const auto output = run_helper(context, {.argv = std::move(argv),
                                           .environment = node_environment(context, grants),
                                           .timeout = slurm_patience,
                                           .confined = false});
  if (!output) return fail(output.error());
  if (output->exit_code != 0)
    return fail(sbatch_refusal(output->err),
                fmt::format("Slurm did not take the job: {}", trim(output->err)));
  return std::string(trim(output->out.substr(0, output->out.find(';'))));
}

Result<void> require_stored_secrets(const Context& context, const Secrets& secrets) {
  Context node = context;
  node.environment.clear();
  for (const auto& [name, value] : secrets) {
    const auto stored = find_secrets(node, {name});
    if (stored && stored->at(name) == value) continue;
    return fail(Outcome::unavailable,
                fmt::format("a job on Slurm takes secrets from the store, where {} {}", name,
                            stored ? "differs from the variable" : "is missing"),
                fmt::format("store it with `opkit secret set {}`", name));
  }
  return {};
}

}  // namespace

Result<void> check_for_slurm(const Context& context, const AuthorisedCall& authorised) {
  const Plan& plan = authorised.plan;
  Strings written = plan.argv;
  written.push_back(plan.input.value_or(""));
  written.push_back(dump_json(plan.arguments));
  for (const auto& name : plan.op->grants.pass_env) written.push_back(context.variable(name));
  const auto stored = stored_secrets(context);
  if (!stored) return fail(stored.error());
  Secrets known = with_callers_tokens(context, {});
  known.merge(without_stand_ins(*stored));
  for (const auto& token : known) {
    if (std::ranges::none_of(written, [&](const auto& text) { return contains(text, token.second); }))
      continue;
    return fail(Outcome::unavailable,
                fmt::format("the job holds the value of {}, which would be written to a file for the node",
                            token.first),
                fmt::format("store it with `opkit secret set {}`, and pass it as a secret", token.first));
  }
  return require_stored_secrets(context, authorised.secrets);
}

Result<void> submit_to_slurm(const Context& context, const std::string& id, Json asked, const JobOrder& order,
                             const Grants& grants, const SlurmRequest& request) {
  if (auto usable = require_state(context); !usable) return usable;
  asked["cluster"] = cluster_variables(context);
  const auto put = [&](std::string_view name, std::string_view content) {
    return replace_file(job_file(context, id, name), content, 0600, Durability::synced);
  };
  const auto slurm_id = put("order.json", dump_json(order_json(order)))
                            .and_then([&] { return put("batch.sh", batch_script); })
                            .and_then([&] { return put("slurm.log", ""); })
                            .and_then([&] { return put("job.json", dump_json(stamped(asked))); })
                            .and_then([&] { return run_sbatch(context, id, grants, request); });
  if (!slurm_id) {
    // If Slurm took it after all, its node finds no order.
    remove_tree(job_file(context, id, ""));
    return fail(slurm_id.error());
  }
  std::ignore = put("slurm.json", dump_json(stamped({{"id", *slurm_id}})));  // Its name still finds it.
  remove_old_jobs(context);
  return {};
}

}  // namespace opkit
