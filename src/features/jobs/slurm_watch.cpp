#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "call/record.hpp"
#include "core/base/json.hpp"
#include "features/jobs/owner.hpp"
#include "features/jobs/slurm.hpp"

namespace opkit {
namespace {

using namespace std::chrono_literals;

using SlurmStates = std::map<std::string, std::string>;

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
  return run_slurm_client(context, job, {"squeue", "--noheader", "--all", "--states=all", "--format=%T %j"})
      .map([](const std::string& table) {
        SlurmStates states;
        for (const auto line : split(table, '\n')) {
          if (const auto words = split(line, ' '); words.size() == 2) states.emplace(words[1], words[0]);
        }
        return states;
      });
}

// Either way, as a file server's clock may be ahead.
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

Result<void> apply_slurm_state(const Context& context, Job& job, const std::string& state) {
  const bool being_submitted = state.empty() && job.submitted.is_null() &&
                               age_of_job_file(context, job.id, "job.json") < 2 * slurm_patience;
  // The job may have ended while Slurm was asked. Opening its folder makes an NFS client look afresh.
  Fd::open(job_file(context, job.id, ""), O_RDONLY | O_DIRECTORY).reset();
  auto again = read_stored_job(context, job.id);
  if (!again) return fail(again.error());
  job = std::move(*again);
  if (job.is_over() || being_submitted) return {};
  if (auto ending = slurm_ending(state)) {
    store_slurm_ending(context, job, std::move(*ending));
  } else {
    futimens(Fd::open(job_file(context, job.id, "slurm-asked"), O_WRONLY | O_CREAT).get(), nullptr);
  }
  return {};
}

// The pause grows with the job's age, and all who wait for the job share it.
bool slurm_is_due(const Context& context, const std::string& id) {
  return age_of_job_file(context, id, "slurm-asked") >=
         std::clamp<Duration>(age_of_job_file(context, id, "job.json") / 4, 2s, 30s);
}

}  // namespace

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
