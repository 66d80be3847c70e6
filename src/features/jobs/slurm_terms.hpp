#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "opkit/op.hpp"

// Between opkit's words and Slurm's.
namespace opkit {

/// What is left unset is the cluster's choice.
struct SlurmRequest {
  std::optional<std::uint64_t> cpus;
  std::optional<std::uint64_t> memory;
  std::optional<Duration> time;
  std::optional<std::string> partition;
};

/// Rounds up to Slurm's units, since a zero would ask for all that there is.
Strings sbatch_options(const SlurmRequest& request);

/// `path` as a file name pattern of sbatch's that stands for itself.
std::string sbatch_file_name(std::string_view path);

/// Whether sbatch's complaint is about the request, which is `invalid`, or the cluster.
Outcome sbatch_refusal(std::string_view complaint);

/// How a job without a result ended, by its state in squeue; "" is a job that Slurm has forgotten.
/// Nothing while it has not ended.
std::optional<Error> slurm_ending(std::string_view state);

/// Why Slurm is stopping a job, by the notice that it puts in the job's log before it sends TERM.
std::optional<Error> slurm_stop_notice(std::string_view log);

}  // namespace opkit
