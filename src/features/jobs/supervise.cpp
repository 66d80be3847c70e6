#include "features/jobs/supervise.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "call/execute.hpp"
#include "call/record.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/text.hpp"
#include "sandbox/os/descriptors.hpp"
#include "sandbox/os/processes.hpp"
#include "sandbox/os/this_program.hpp"

namespace opkit {
namespace {

/// A place in the line of jobs, and then among the running ones. It lasts as long as this object does.
class JobPlace {
 public:
  /// Behind all that have joined before.
  static Result<JobPlace> join(const Context& context);

  /// Returns once the job may run. A stop must come with a signal, to end the wait.
  Result<void> await_turn(const std::stop_token& stop);

 private:
  [[nodiscard]] std::optional<off_t> ticket_ahead() const;

  Fd file_;
  off_t slots_ = 0;
  off_t ticket_ = 0;
};

// Every place is a locked byte of one empty file, so the kernel frees it however its holder ends. The first
// bytes are the slots of running jobs. A job in line holds the byte whose offset is the time of its arrival.

constexpr off_t most_slots = 10'000;

using ByteRange = struct flock;

bool lock_byte(const Fd& file, int command, short type, off_t byte) {
  ByteRange range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(file.get(), command, &range) == 0;
}

// Any one, from `first` up to but not including `end`.
std::optional<off_t> held_byte(const Fd& file, off_t first, off_t end) {
  ByteRange range{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = end - first};
  if (first >= end || fcntl(file.get(), F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK)
    return std::nullopt;
  return range.l_start;
}

bool byte_was_taken() { return errno == EAGAIN || errno == EACCES; }

tl::unexpected<Error> broken_queue() {
  return fail(Outcome::unavailable, "cannot join the queue of jobs: " + error_text(errno));
}

Result<JobPlace> JobPlace::join(const Context& context) {
  const auto slots = max_running_jobs(context);
  if (!slots) return fail(slots.error());
  JobPlace place;
  place.slots_ = static_cast<off_t>(*slots);
  place.file_ = Fd::open(context.state + "/job-queue", O_RDWR | O_CREAT);
  if (!place.file_) return broken_queue();
  place.ticket_ =
      most_slots + std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  for (; !lock_byte(place.file_, F_OFD_SETLK, F_WRLCK, place.ticket_); ++place.ticket_) {
    if (!byte_was_taken()) return broken_queue();
  }
  return place;
}

// The nearest ticket ahead, by bisection. Waiting on it means that a job which leaves wakes only one other.
std::optional<off_t> JobPlace::ticket_ahead() const {
  auto nearest = held_byte(file_, most_slots, ticket_);
  for (off_t end = ticket_; nearest && end - *nearest > 1;) {
    const off_t middle = *nearest + ((end - *nearest) / 2);
    if (const auto nearer = held_byte(file_, middle, end)) {
      nearest = std::max(*nearer, middle);
    } else {
      end = middle;
    }
  }
  return nearest;
}

Result<void> JobPlace::await_turn(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  for (auto ahead = ticket_ahead(); ahead && !stop.stop_requested(); ahead = ticket_ahead()) {
    if (!lock_byte(file_, F_OFD_SETLKW, F_RDLCK, *ahead) && errno != EINTR) return broken_queue();
    lock_byte(file_, F_OFD_SETLK, F_UNLCK, *ahead);
  }
  // No system call waits for any one of several locks, so the first job in line polls the slots.
  for (auto pause = 1ms; !stop.stop_requested(); pause = std::min(pause * 2, 50ms)) {
    for (off_t slot = 0; slot < slots_; ++slot) {
      if (lock_byte(file_, F_OFD_SETLK, F_WRLCK, slot)) {
        lock_byte(file_, F_OFD_SETLK, F_UNLCK, ticket_);
        return {};
      }
      if (!byte_was_taken()) return broken_queue();
    }
    std::this_thread::sleep_for(pause);
  }
  return fail(Outcome::cancelled, "the job was cancelled while it was queued");
}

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

Result<std::uint64_t> max_running_jobs(const Context& context) {
  constexpr std::uint64_t least_default = 16;
  const std::string text = context.variable("OPKIT_MAX_JOBS");
  if (text.empty())
    return std::max<std::uint64_t>(least_default, std::uint64_t{2} * std::thread::hardware_concurrency());
  const auto number = parse_number<std::uint64_t>(text).value_or(0);
  if (number >= 1 && number <= most_slots) return number;
  return fail(Outcome::bad_config, "OPKIT_MAX_JOBS is " + in_quotes(text),
              fmt::format("set it to a number from 1 to {}", most_slots));
}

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
  const bool has_plan = authorised != nullptr;
  result = recorder.finish(std::move(result), op, has_plan ? &authorised->plan : nullptr,
                           has_plan ? authorised->secrets : Secrets());
  std::ignore = owner.mark_ended(result);
}

void run_job(const Context& context, JobOwner& owner, const JobOrder& order, const AuthorisedCall& authorised,
             const std::stop_token& stop, const Amendment& amend) {
  if (!is_shared(*authorised.plan.op)) anticipate_call(context);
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
  // Wait until the supervisor has its own session: before that, a hang-up of the shell would end it too.
  if (supervisor > 0)
    return read_all(detached.get(), 1, "the supervisor's start").map([](const std::string&) {});
  queue_and_run(context, std::move(owner), std::move(*place), order, authorised, stop);
  _exit(0);
}

}  // namespace opkit
