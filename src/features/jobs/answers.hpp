#pragma once

#include <vector>

#include "call/settings.hpp"
#include "features/jobs/job.hpp"

// What every surface says about a job.
namespace opkit {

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

}  // namespace opkit
