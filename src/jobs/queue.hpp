#pragma once

#include <stop_token>

#include "base/files.hpp"
#include "store/site.hpp"

namespace opkit {

/// How many of the user's jobs run at once on this machine: OPKIT_MAX_JOBS, else 16 or twice the cores.
Result<std::uint64_t> max_running_jobs(const Site& site);

/// Waits in line for a place among the running jobs, which is held until the descriptor is closed.
/// A stop must come with a signal, to end the wait.
Result<Fd> take_job_slot(const Site& site, const std::stop_token& stop);

}  // namespace opkit
