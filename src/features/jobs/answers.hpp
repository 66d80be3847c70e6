#pragma once

#include <string>
#include <vector>

#include "call/settings.hpp"
#include "features/jobs/job.hpp"

// What every surface says about a job.
namespace opkit {

/// A result that holds only a call's saved output, shortened as for `outcome`. Nothing if none is saved.
std::optional<CallResult> shorten_saved_output(const Context& context, const std::string& id, Outcome outcome,
                                               std::size_t budget);

/// Its outcome and state, without output.
CallResult job_status(const Job& job);

/// The outcome of the first job that did not end well; else `running` if any has not ended; else `ok`.
CallResult jobs_status(const std::vector<Job>& jobs);

/// `ok`, with how the job ended in `data`.
CallResult job_stopped(const Job& job);

/// Its outcome and its output: the whole of it into `options.on_output`, or else bounded in the result.
CallResult job_result(const Context& context, const Job& job, const CallSettings& options);

/// Its output so far, in the same two ways. `follow` streams it until the job is over.
CallResult job_logs(const Context& context, Job job, const CallSettings& options, bool follow);

CallResult job_listing(const std::vector<Job>& jobs);

/// A file that the job left, at `path` from the folder that the caller is in. The job's state decides
/// first, and only one that ended well has its file looked at. The content goes to `options.on_output`,
/// or bounded into the result.
CallResult job_artifact(const Context& context, const Job& job, const std::string& path,
                        const CallSettings& options);

}  // namespace opkit
