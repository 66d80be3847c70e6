#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "core/base/files.hpp"
#include "core/store/context.hpp"
#include "features/jobs/order.hpp"
#include "features/jobs/owner.hpp"

namespace opkit {

/// How many of the user's jobs run at once on this machine: OPKIT_MAX_JOBS, else 16 or twice the cores.
Result<std::uint64_t> max_running_jobs(const Context& context);

/// Authorises an order again, in the process that will run it. Refuses a plan that has changed since.
tl::expected<AuthorisedCall, CallResult> authorise_again(const Toolbox& toolbox, const JobOrder& order);

/// Stores and records the result of a job that never got to run.
void end_without_running(const Context& context, JobOwner& owner, const JobOrder& order, CallResult result,
                         const AuthorisedCall* authorised);

/// Runs an authorised job to its end and stores the result.
void run_job(const Context& context, JobOwner& owner, const JobOrder& order, const AuthorisedCall& authorised,
             const std::stop_token& stop, const Amendment& amend = {});

/// A quicker way to a supervisor, for a process that has one thread and ends soon. SIGTERM must request
/// `stop`.
Result<void> fork_supervisor(const Context& context, JobOwner owner, const JobOrder& order,
                             const AuthorisedCall& authorised, const std::stop_token& stop);

/// The whole life of a local supervisor, which `start_job` has given its order and descriptors. It forks,
/// so the process must have one thread. SIGTERM must request `stop`.
Result<void> supervise_job(const Toolbox& toolbox, const std::string& id, const std::stop_token& stop);

}  // namespace opkit
