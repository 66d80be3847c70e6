#pragma once

#include <optional>
#include <string>

#include "call/settings.hpp"
#include "features/jobs/order.hpp"
#include "features/jobs/slurm.hpp"

namespace opkit {

struct JobStart {
  JobOrder order;
  std::optional<std::string> key;     ///< A second start with this key gives the first one's job.
  std::optional<SlurmRequest> slurm;  ///< Unset for this machine.
  bool may_fork = false;              ///< See `fork_supervisor`.
};

/// Validates, authorises and hands over to a supervisor, which is this program run as `job supervise`.
/// On success the result's `id` is the job's.
CallResult start_job(const Toolbox& toolbox, JobStart start, const CallSettings& options);

}  // namespace opkit
