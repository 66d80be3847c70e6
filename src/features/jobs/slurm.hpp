#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "features/jobs/job.hpp"
#include "features/jobs/order.hpp"
#include "opkit/op.hpp"
#include "sandbox/policy/helper.hpp"

// A job on Slurm has no lock and no FIFO, as neither reaches across nodes. Its folder also holds:
//   order.json       what to run, until the node takes it; without it nothing runs
//   batch.sh         the batch script, which is the same for every job
//   slurm.json       Slurm's id for it, once sbatch has answered
//   slurm.log        what Slurm, and opkit on the node, had to say
//   slurm-end.json   how Slurm says that it ended; counts only while there is no ended.json
//   slurm-asked      written whenever Slurm has answered about it: why it is pending, if it is
namespace opkit {

/// What is left unset is the cluster's choice.
struct SlurmRequest {
  std::optional<std::uint64_t> cpus;
  std::optional<std::uint64_t> memory;
  std::optional<Duration> time;
  std::optional<std::string> partition;
  std::optional<std::string> gpus;
  std::optional<std::string> constraint;
};

/// The caller's variables that sbatch takes as options.
struct SbatchVariables {
  Variables passed;
  Strings withheld;
};

SbatchVariables sbatch_variables(const Context& context);

/// What to do about a reason for pending that waiting does not clear. Empty for any other.
std::string slurm_remedy(std::string_view reason);

/// Rounds up to Slurm's units, since a zero would ask for all that there is.
Strings sbatch_options(const SlurmRequest& request);

/// Whether sbatch's complaint is about the request, which is `invalid`, or the cluster.
Outcome sbatch_refusal(std::string_view complaint);

/// How a job without a result ended, by its state in squeue; "" is a job that Slurm has forgotten.
/// Nothing while it has not ended.
std::optional<Error> slurm_ending(std::string_view state);

/// Why Slurm is stopping a job, by the notice that it puts in the job's log before it sends TERM.
std::optional<Error> slurm_stop_notice(std::string_view log);

/// Refuses a plan that would need a secret of the caller's to be written down for the node.
Result<void> check_for_slurm(const Context& context, const AuthorisedCall& authorised);

/// Creates the job, with `asked` as its job.json, and submits it. A failure leaves no job.
/// Gives notes for the caller, such as sbatch's warnings.
Result<Strings> submit_to_slurm(const Context& context, const std::string& id, Json asked,
                                const JobOrder& order, const Grants& grants, const SlurmRequest& request);

/// The whole life of the batch job, on its node. SIGTERM must request `stop`.
Result<void> run_slurm_job(const Toolbox& toolbox, const std::string& id, const std::stop_token& stop);

/// Brings those of `jobs` that are on Slurm and not over up to date, with one squeue for each cluster.
Result<void> ask_slurm(const Context& context, std::span<Job> jobs);

Result<Job> await_slurm_job(const Context& context, const std::string& id, Clock::time_point deadline,
                            const std::stop_token& stop);

Result<Job> cancel_slurm_job(const Context& context, Job job, const std::stop_token& stop);

}  // namespace opkit
