#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "opkit/call.hpp"

// A job is a folder in the state folder. Each of its files appears whole, once, and never changes:
//   job.json      what was asked for; its owner holds a lock on it for as long as it lives
//   started.json  it has left the queue
//   ended.json    its result
//   events        a FIFO: a byte in it asks for cancellation, and its hang-up says that the owner has gone
namespace opkit {

inline constexpr int job_format_version = 1;

enum class JobState : std::uint8_t { queued, running, ended, lost };

std::string_view name_of(JobState state);

/// An op's `invalid`, `not_found` and `denied` read as `failed`: for a job, those mean a wrong request about
/// it.
Outcome job_outcome(Outcome own);

/// A job as it was when it was read.
struct Job {
  std::string id;
  JobState state = JobState::lost;
  Json asked;
  Json started;
  Json ended;
  Json submitted;            ///< On Slurm, once sbatch has answered.
  std::string queue_reason;  ///< Why it was pending when Slurm was last asked, in Slurm's words.

  [[nodiscard]] bool is_on_slurm() const;
  [[nodiscard]] bool is_over() const { return state == JobState::ended || state == JobState::lost; }
  /// As its op gave it; blank until the job has ended.
  [[nodiscard]] CallResult own_result() const;
  /// How its op ended, or `running`, or `lost`.
  [[nodiscard]] Outcome own_outcome() const;
  [[nodiscard]] Outcome outcome() const { return job_outcome(own_outcome()); }
  /// The `data` of `job status`.
  [[nodiscard]] Json summary() const;
};

std::string jobs_folder(const Context& context);
std::string job_file(const Context& context, const std::string& id, std::string_view name);

/// An unknown id is `not_found`, a malformed one `invalid`, and another user's job `denied`.
Result<Job> read_job(const Context& context, const std::string& id);

/// The same by its files alone: a job on Slurm that they do not show to be over is taken to be alive.
Result<Job> read_stored_job(const Context& context, const std::string& id);

/// Newest first.
Result<std::vector<Job>> list_jobs(const Context& context, std::size_t limit);

/// Once a day at most, removes the jobs that were over a month ago.
void remove_old_jobs(const Context& context);

/// Sleeps until all the jobs are over, `patience` has run out or `stop` is requested, and gives them as
/// they are then. An id that cannot be read fails at once.
Result<std::vector<Job>> await_jobs(const Context& context, const Strings& ids,
                                    std::optional<Duration> patience, const std::stop_token& stop = {});

/// Returns once the job is over. One that was over already stays as it was.
Result<Job> cancel_job(const Context& context, const std::string& id, const std::stop_token& stop = {});

}  // namespace opkit
