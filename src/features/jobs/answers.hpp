#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "features/jobs/job.hpp"

// What every surface says about a job.
namespace opkit {

using ByteSink = std::function<bool(Stream, std::string_view)>;

/// Its outcome and state, without output.
CallResult job_status(const Job& job);

/// The outcome of the first job that did not end well; else `running` if any has not ended; else `ok`.
CallResult jobs_status(const std::vector<Job>& jobs);

/// `ok`, with how the job ended in `data`.
CallResult job_stopped(const Job& job);

/// Its outcome and its output: the whole of it into `sink`, or without one, bounded in the result.
CallResult job_result(const Site& site, const Job& job, const ByteSink& sink);

/// Its output so far, in the same two ways. To `follow` takes a sink, and lasts until the job is over.
CallResult job_logs(const Site& site, Job job, const ByteSink& sink, bool follow);

CallResult job_listing(const std::vector<Job>& jobs);

}  // namespace opkit
