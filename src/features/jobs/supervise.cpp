#include "features/jobs/supervise.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "call/execute.hpp"
#include "call/record.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "features/jobs/queue.hpp"
#include "sandbox/os/descriptors.hpp"
#include "sandbox/os/processes.hpp"
#include "sandbox/os/this_program.hpp"

namespace opkit {
namespace {

// A request to cancel then arrives like any other TERM, and interrupts whatever the supervisor waits for.
void turn_events_into_signals(const JobOwner& owner) {
  signal_when_readable(owner.events_fd(), SIGTERM);
  if (owner.cancel_requested()) std::ignore = raise(SIGTERM);
}

void leave_the_caller() {
  setsid();
  const Fd nothing = Fd::open("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), fd);
  close_inherited_descriptors();
}

void queue_and_run(const Context& context, JobOwner&& given_owner, JobPlace&& given_place,
                   const JobOrder& order, const AuthorisedCall& authorised, const std::stop_token& stop) {
  {
    JobPlace place = std::move(given_place);
    JobOwner owner = std::move(given_owner);
    turn_events_into_signals(owner);
    if (const auto turn = place.await_turn(stop)) {
      run_job(context, owner, order, authorised, stop);
    } else {
      end_without_running(context, owner, order, CallResult::from(turn.error()), &authorised);
    }
  }
  remove_old_jobs(context);
}

}  // namespace

tl::expected<AuthorisedCall, CallResult> authorise_again(const Toolbox& toolbox, const JobOrder& order) {
  // Approval was given at the start, for the plan of this digest.
  auto authorised = authorise_order(
      toolbox, order, {.surface = order.surface, .approve = [](const CallPlan& /*plan*/) { return true; }});
  if (!authorised || plan_digest(context_of(toolbox), authorised->plan) == order.plan_digest)
    return authorised;
  return tl::unexpected(CallResult::from(
      {Outcome::denied, "the op changed between the start of the job and its turn", "start it again"}));
}

void end_without_running(const Context& context, JobOwner& owner, const JobOrder& order, CallResult result,
                         const AuthorisedCall* authorised) {
  const CallSettings options{.surface = order.surface};
  Recorder recorder(context, options, owner.id());
  const std::string op = order.command ? "exec" : order.op;
  std::ignore = owner.mark_ended(
      authorised != nullptr ? recorder.finish(std::move(result), op, &authorised->plan, authorised->secrets)
                            : recorder.finish(std::move(result), op));
}

void run_job(const Context& context, JobOwner& owner, const JobOrder& order, const AuthorisedCall& authorised,
             const std::stop_token& stop, const Amendment& amend) {
  anticipate_call(context);
  if (auto marked = owner.mark_started(); !marked) {
    end_without_running(context, owner, order, CallResult::from(marked.error()), &authorised);
    return;
  }
  const CallSettings options{.surface = order.surface,
                             .stop = stop,
                             .save_output = true,
                             .idle_timeout = order.idle_timeout,
                             .wording = nullptr};
  std::ignore = owner.mark_ended(perform_call(context, authorised, options, owner.id(), amend));
}

Result<void> supervise_job(const Toolbox& toolbox, const std::string& id, const std::stop_token& stop) {
  const Context& context = context_of(toolbox);
  FileStatus events{};
  if (!is_id(id) || fstat(first_passed_fd + 1, &events) != 0 || !S_ISFIFO(events.st_mode)) {
    return fail(Outcome::invalid, "this command is opkit's own", "jobs start with `opkit job start`");
  }
  const auto order = read_all(STDIN_FILENO, 256 * mib, "the job order").and_then(parse_order);
  if (!order) return fail(order.error());
  JobOwner owner(context, id, Fd(first_passed_fd), Fd(first_passed_fd + 1));
  set_process_name("opkit");

  // The starter waits for this half, so that a later edit of the manifest cannot reach the job.
  const auto authorised = authorise_again(toolbox, *order);
  if (!authorised) {
    end_without_running(context, owner, *order, authorised.error(), nullptr);
    return {};
  }
  auto place =
      JobPlace::join(context);  // Before the starter returns, so that jobs run in the order of starts.
  if (!place) return fail(place.error());
  const pid_t supervisor = fork();
  if (supervisor < 0) return fail(Outcome::unavailable, "cannot start a supervisor: " + error_text(errno));
  if (supervisor > 0) _exit(0);

  queue_and_run(context, std::move(owner), std::move(*place), *order, *authorised, stop);
  return {};
}

Result<void> fork_supervisor(const Context& context, JobOwner owner, const JobOrder& order,
                             const AuthorisedCall& authorised, const std::stop_token& stop) {
  auto place = JobPlace::join(context);
  if (!place) return fail(place.error());
  std::array<int, 2> ends{};
  const pid_t supervisor = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (supervisor < 0) return fail(Outcome::unavailable, "cannot start a supervisor: " + error_text(errno));
  const Fd detached(ends[0]);
  if (supervisor == 0) leave_the_caller();
  close(ends[1]);
  // Until it has left, whatever ends the starter's shell would end it too.
  if (supervisor > 0)
    return read_all(detached.get(), 1, "the supervisor's start").map([](const std::string&) {});
  queue_and_run(context, std::move(owner), std::move(*place), order, authorised, stop);
  _exit(0);
}

}  // namespace opkit
