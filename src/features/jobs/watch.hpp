#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "features/jobs/job.hpp"

namespace opkit {

/// Sleeps until all the jobs are over, `patience` has run out or `stop` is requested, and gives them as
/// they are then. An id that cannot be read fails at once.
Result<std::vector<Job>> await_jobs(const Context& context, const Strings& ids,
                                    std::optional<Duration> patience, const std::stop_token& stop = {});

/// Returns once the job is over. One that was over already stays as it was.
Result<Job> cancel_job(const Context& context, const std::string& id, const std::stop_token& stop = {});

}  // namespace opkit
