#include "jobs/supervise.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/digest.hpp"
#include "call/execute.hpp"
#include "call/own_program.hpp"
#include "call/record.hpp"
#include "jobs/queue.hpp"

namespace opkit {
namespace {

// A request to cancel then arrives like any other TERM, and interrupts whatever the supervisor waits for.
void turn_events_into_signals(const JobOwner& owner) {
  fcntl(owner.events_fd(), F_SETOWN, getpid());
  fcntl(owner.events_fd(), F_SETSIG, SIGTERM);
  fcntl(owner.events_fd(), F_SETFL, O_NONBLOCK | O_ASYNC);
  if (owner.cancel_requested()) std::ignore = raise(SIGTERM);
}

}  // namespace

tl::expected<Clearance, CallResult> clear_again(const Toolbox& toolbox, const JobOrder& order) {
  // Approval was given at the start, for the plan of this digest.
  auto clearance = clear_order(
      toolbox, order, {.surface = order.surface, .approve = [](const Json& /*plan*/) { return true; }});
  if (!clearance || plan_digest(toolbox.site(), clearance->plan) == order.plan_digest) return clearance;
  return tl::unexpected(CallResult::from(
      {Outcome::denied, "the op changed between the start of the job and its turn", "start it again"}));
}

void end_without_running(const Site& site, JobOwner& owner, const JobOrder& order, CallResult result,
                         const Clearance* clearance) {
  const CallOptions options{.surface = order.surface};
  Recorder recorder(site, options, owner.id());
  const std::string op = order.command ? "exec" : order.op;
  std::ignore = owner.mark_ended(
      clearance != nullptr ? recorder.finish(std::move(result), op, &clearance->plan, clearance->secrets)
                           : recorder.finish(std::move(result), op));
}

void run_job(const Site& site, JobOwner& owner, const JobOrder& order, const Clearance& clearance,
             const std::stop_token& stop, const Amendment& amend) {
  anticipate_call(site);
  if (auto marked = owner.mark_started(); !marked) {
    end_without_running(site, owner, order, CallResult::from(marked.error()), &clearance);
    return;
  }
  const CallOptions options{
      .surface = order.surface, .stop = stop, .save_output = true, .idle_timeout = order.idle_timeout};
  std::ignore = owner.mark_ended(perform_call(site, clearance, options, owner.id(), amend));
}

Result<void> supervise_job(const Toolbox& toolbox, const std::string& id, const std::stop_token& stop) {
  const Site& site = toolbox.site();
  FileStatus events{};
  if (!is_id(id) || fstat(first_passed_fd + 1, &events) != 0 || !S_ISFIFO(events.st_mode)) {
    return fail(Outcome::invalid, "this command is opkit's own", "jobs start with `opkit job start`");
  }
  const auto order = read_all(STDIN_FILENO, 256 * mib, "the job order").and_then(parse_order);
  if (!order) return fail(order.error());
  std::optional<JobOwner> owner(std::in_place, site, id, Fd(first_passed_fd), Fd(first_passed_fd + 1));
  prctl(PR_SET_NAME, "opkit");

  // The starter waits for this half, so that a later edit of the manifest cannot reach the job.
  const auto clearance = clear_again(toolbox, *order);
  if (!clearance) {
    end_without_running(site, *owner, *order, clearance.error(), nullptr);
    return {};
  }
  auto place = JobPlace::join(site);  // Before the starter returns, so that jobs run in the order of starts.
  if (!place) return fail(place.error());
  const pid_t supervisor = fork();
  if (supervisor < 0) return fail(Outcome::unavailable, "cannot start a supervisor: " + error_text(errno));
  if (supervisor > 0) _exit(0);

  turn_events_into_signals(*owner);
  if (const auto turn = place->await_turn(stop)) {
    run_job(site, *owner, *order, *clearance, stop);
  } else {
    end_without_running(site, *owner, *order, CallResult::from(turn.error()), &*clearance);
  }
  owner.reset();
  *place = {};
  remove_old_jobs(site);
  return {};
}

}  // namespace opkit
