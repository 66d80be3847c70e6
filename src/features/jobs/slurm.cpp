#include "features/jobs/slurm.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "call/record.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/store/secrets.hpp"
#include "features/jobs/owner.hpp"
#include "features/jobs/supervise.hpp"
#include "sandbox/os/this_program.hpp"

namespace opkit {
namespace {

constexpr Duration slurm_patience = std::chrono::minutes(1);

// Slurm is asked by this name, since its own ids get used again.
std::string slurm_job_name(const std::string& id) { return "opkit-" + id; }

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
  Variables variables = callers_variables(context, {"SLURM_CONF", "SLURM_CONF_SERVER"});
  // squeue and scancel know only the second name.
  for (const char* name : {"SBATCH_CLUSTERS", "SLURM_CLUSTERS"}) {
    if (!context.variable(name).empty()) variables["SLURM_CLUSTERS"] = context.variable(name);
  }
  return variables;
}

// Slurm stores this, and gives it to opkit on the node, which builds the command's own from it.
Variables node_environment(const Context& context, const Grants& grants) {
  Variables variables = build_environment(context, grants);
  variables.merge(cluster_variables(context));
  variables.merge(callers_variables(context, {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "OPKIT_SANDBOX",
                                              "OPKIT_LANDLOCK_ABI", "OPKIT_KEEP_BYTES", "OPKIT_KEEP_FOR"}));
  variables.merge(sbatch_variables(context).passed);
  variables["OPKIT_STATE_DIR"] = context.state;
  return variables;
}

// `path` as a file name pattern of sbatch's that stands for itself.
std::string sbatch_file_name(std::string_view path) {
  std::string name;
  for (const char c : path) {
    if (c == '%' || c == '\\') name += '\\';
    name += c;
  }
  return name;
}

struct Submission {
  std::string slurm_id;
  Strings warnings;
};

Result<Submission> run_sbatch(const Context& context, const std::string& id, const Grants& grants,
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
  constexpr std::size_t most_warnings = 10;
  Submission submission{std::string(trim(output->out.substr(0, output->out.find(';'))))};
  for (const auto line : split(output->err, '\n')) {
    if (!trim(line).empty() && submission.warnings.size() < most_warnings)
      submission.warnings.push_back(printable(to_utf8(utf8_head(trim(line), kib))));
  }
  return submission;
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

using namespace std::chrono_literals;

struct SlurmState {
  std::string name;
  std::string reason;  // Why it is pending, once Slurm says.
};

using SlurmStates = std::map<std::string, SlurmState>;

// On the cluster that the job went to, whichever this shell points at.
Result<std::string> run_slurm_client(const Context& context, const Job& job, Strings argv) {
  HelperCall call{.argv = std::move(argv), .timeout = slurm_patience, .confined = false};
  call.argv.push_back(fmt::format("--user={}", getuid()));
  const Json& cluster = member(job.asked, "cluster");
  for (const auto& variable : cluster.items())
    call.environment[variable.key()] = text_member(cluster, variable.key());
  auto output = run_helper(context, call);
  if (output && output->exit_code == 0) return std::move(output->out);
  return fail(Outcome::unavailable,
              fmt::format("Slurm does not answer about job {}: {}", job.id,
                          output ? trim(output->err) : std::string_view(output.error().message)),
              "the job may well be alive; ask again later");
}

Result<SlurmStates> read_slurm_states(const Context& context, const Job& job) {
  return run_slurm_client(context, job,
                          {"squeue", "--noheader", "--all", "--states=all", "--format=%T %j %r"})
      .map([](const std::string& table) {
        SlurmStates states;
        for (auto line : split(table, '\n')) {
          SlurmState state{std::string(take_until(line, ' '))};
          const auto job_name = take_until(line, ' ');
          if (state.name == "PENDING" && line != "None")
            state.reason = printable(to_utf8(utf8_head(line, kib)));
          states.emplace(job_name, std::move(state));
        }
        return states;
      });
}

// An absolute value, as a file server's clock may be ahead of ours.
Duration age_of_job_file(const Context& context, const std::string& id, std::string_view name) {
  const auto status = link_status_of(job_file(context, id, name));
  if (!status) return Duration::max();
  return std::chrono::abs(std::chrono::duration_cast<Duration>(
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(change_time(*status))));
}

void store_slurm_ending(const Context& context, Job& job, Error ending) {
  if (ending.outcome == Outcome::lost && ending.hint.empty()) {
    ending.hint = fmt::format("see {}; the nodes must share opkit's file, the workspace and the state folder",
                              job_file(context, job.id, "slurm.log"));
  }
  CallResult result = CallResult::from(std::move(ending));
  result.id = job.id;
  result.op = text_member(job.asked, "op");
  // Whoever removes the order writes the job's line in the log.
  if (unlink(job_file(context, job.id, "order.json").c_str()) == 0) {
    const CallSettings options{.surface = text_member(job.asked, "surface")};
    result = Recorder(context, options, job.id).finish(result, result.op);
  }
  job.ended = stamped({{"result", result.to_json()}});
  job.state = result.outcome == Outcome::lost ? JobState::lost : JobState::ended;
  std::ignore = replace_file(job_file(context, job.id, "slurm-end.json"), dump_json(job.ended));
}

Result<void> apply_slurm_state(const Context& context, Job& job, const SlurmState& state) {
  const bool being_submitted = state.name.empty() && job.submitted.is_null() &&
                               age_of_job_file(context, job.id, "job.json") < 2 * slurm_patience;
  // The job may have ended while Slurm was asked. Opening its folder makes an NFS client look afresh.
  Fd::open(job_file(context, job.id, ""), O_RDONLY | O_DIRECTORY).reset();
  auto again = read_stored_job(context, job.id);
  if (!again) return fail(again.error());
  job = std::move(*again);
  if (job.is_over() || being_submitted) return {};
  if (auto ending = slurm_ending(state.name)) {
    store_slurm_ending(context, job, std::move(*ending));
  } else {
    job.queue_reason = state.reason;
    std::ignore = replace_file(job_file(context, job.id, "slurm-asked"), state.reason);
  }
  return {};
}

// Slurm accepts a job that can never start, and says so only when it is asked.
std::optional<std::string> note_if_stuck(const Context& context, const Job& job) {
  auto states = read_slurm_states(context, job);
  if (!states) return std::nullopt;
  const std::string& reason = (*states)[slurm_job_name(job.id)].reason;
  const std::string remedy = slurm_remedy(reason);
  if (remedy.empty()) return std::nullopt;
  return fmt::format("Slurm will not start it as things stand ({}); {}", reason, remedy);
}

// The pause grows with the job's age, and all who wait for the job share it.
bool slurm_is_due(const Context& context, const std::string& id) {
  return age_of_job_file(context, id, "slurm-asked") >=
         std::clamp<Duration>(age_of_job_file(context, id, "job.json") / 4, 2s, 30s);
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

Result<Strings> submit_to_slurm(const Context& context, const std::string& id, Json asked,
                                const JobOrder& order, const Grants& grants, const SlurmRequest& request) {
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  asked["cluster"] = cluster_variables(context);
  const auto put = [&](std::string_view name, std::string_view content) {
    return replace_file(job_file(context, id, name), content, 0600, Durability::synced);
  };
  auto submission = put("order.json", dump_json(order_json(order)))
                        .and_then([&] { return put("batch.sh", batch_script); })
                        .and_then([&] { return put("slurm.log", ""); })
                        .and_then([&] { return put("job.json", dump_json(stamped(asked))); })
                        .and_then([&] { return run_sbatch(context, id, grants, request); });
  if (!submission) {
    // If Slurm took it after all, its node finds no order.
    remove_tree(job_file(context, id, ""));
    return fail(submission.error());
  }
  std::ignore =
      put("slurm.json", dump_json(stamped({{"id", submission->slurm_id}})));  // Its name still finds it.
  remove_old_jobs(context);
  Strings notes = std::move(submission->warnings);
  if (auto note = note_if_stuck(context, {.id = id, .asked = std::move(asked)}))
    notes.push_back(std::move(*note));
  return notes;
}

Result<void> run_slurm_job(const Toolbox& toolbox, const std::string& id, const std::stop_token& stop) {
  const Context& context = context_of(toolbox);
  if (!is_id(id)) return fail(Outcome::invalid, in_quotes(id) + " is not a job id");
  const std::string path = job_file(context, id, "order.json");
  const auto order = read_file(path, 256 * mib).and_then(parse_order);
  if (!order) return fail(order.error());
  // Only one process can remove the order, so a job runs once at most, and never after it was declared over.
  if (unlink(path.c_str()) != 0)
    return fail(Outcome::unavailable, "cannot take the order: " + error_text(errno));

  JobOwner owner(context, id, Fd(), Fd());
  const auto authorised = authorise_again(toolbox, *order);
  if (!authorised) {
    end_without_running(context, owner, *order, authorised.error(), nullptr);
    return {};
  }
  // Slurm signals the command too, which may then end in any way, even with 0, before opkit has stopped it.
  run_job(context, owner, *order, *authorised, stop, [&](CallResult& result) {
    const auto notice = slurm_stop_notice(read_file(job_file(context, id, "slurm.log"), mib).value_or(""));
    if (!notice) return;
    result.outcome = notice->outcome;
    result.message = notice->message;
    result.hint = notice->hint;
  });
  return {};
}

Result<void> ask_slurm(const Context& context, std::span<Job> jobs) {
  std::map<std::string, SlurmStates> clusters;
  for (auto& job : jobs) {
    if (!job.is_on_slurm() || job.is_over()) continue;
    const auto [cluster, is_new] = clusters.try_emplace(dump_json(member(job.asked, "cluster")));
    if (is_new) {
      auto states = read_slurm_states(context, job);
      if (!states) return fail(states.error());
      cluster->second = std::move(*states);
    }
    if (auto applied = apply_slurm_state(context, job, cluster->second[slurm_job_name(job.id)]); !applied)
      return applied;
  }
  return {};
}

Result<Job> await_slurm_job(const Context& context, const std::string& id, Clock::time_point deadline,
                            const std::stop_token& stop) {
  for (Clock::time_point next_question;;) {
    const bool ask = Clock::now() >= next_question && slurm_is_due(context, id);
    auto job = ask ? read_job(context, id) : read_stored_job(context, id);
    if (ask) next_question = Clock::now() + 2s;
    if (!job || job->is_over() || Clock::now() >= deadline || stop.stop_requested()) return job;
    std::this_thread::sleep_until(std::min(deadline, Clock::now() + 100ms));
  }
}

Result<Job> cancel_slurm_job(const Context& context, Job job, const std::stop_token& stop) {
  const auto deadline = Clock::now() + 2min;
  for (Duration pause = 200ms; !job.is_over() && !stop.stop_requested(); pause *= 2) {
    if (Clock::now() > deadline) {
      return fail(Outcome::unavailable, fmt::format("Slurm was told to stop job {}, and has not yet", job.id),
                  "see `opkit job status " + job.id + "`");
    }
    // scancel also fails for a job that has just ended, so the job's state has the last word.
    const auto told = run_slurm_client(context, job, {"scancel", "--name=" + slurm_job_name(job.id)});
    auto later = read_job(context, job.id);
    if (later && !later->is_over() && !told) return fail(told.error());
    if (later && !later->is_over()) later = await_slurm_job(context, job.id, Clock::now() + pause, stop);
    if (!later) return later;
    job = std::move(*later);
  }
  return job;
}

}  // namespace opkit
