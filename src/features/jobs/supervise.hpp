#pragma once

#include <stop_token>
#include <string>

#include "features/jobs/order.hpp"
#include "features/jobs/owner.hpp"

namespace opkit {

/// Clears an order again, in the process that will run it. Refuses any plan but the one first cleared.
tl::expected<AuthorisedCall, CallResult> authorise_again(const Toolbox& toolbox, const JobOrder& order);

/// Stores and records the result of a job that never got to run.
void end_without_running(const Context& context, JobOwner& owner, const JobOrder& order, CallResult result,
                         const AuthorisedCall* authorised);

/// Runs a cleared job to its end and stores the result.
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
