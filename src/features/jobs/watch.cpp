#include "features/jobs/watch.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "features/jobs/slurm.hpp"

namespace opkit {
namespace {

using namespace std::chrono_literals;

constexpr Duration stop_check = 50ms;
// An owner that is killed may close its FIFO just before a watcher opens it, and its lock just after.
constexpr Duration safety_check = 2s;

Result<Job> await_job(const Context& context, const std::string& id, Clock::time_point deadline,
                      const std::stop_token& stop) {
  while (true) {
    // Opened before the job is read, so that its end cannot fall in between.
    const Fd events = Fd::open(job_file(context, id, "events"), O_RDONLY | O_NONBLOCK);
    auto job = read_job(context, id);
    if (!job || job->is_over() || Clock::now() >= deadline || stop.stop_requested()) return job;
    const auto wake = std::min(deadline, Clock::now() + safety_check);
    pollfd hang_up{events.get(), 0, 0};
    while (hang_up.revents == 0 && Clock::now() < wake && !stop.stop_requested()) {
      const auto left = std::chrono::ceil<Duration>(wake - Clock::now());
      poll(&hang_up, 1,
           static_cast<int>(std::clamp(left, 0ms, stop.stop_possible() ? stop_check : safety_check).count()));
    }
  }
}

}  // namespace

Result<std::vector<Job>> await_jobs(const Context& context, const Strings& ids,
                                    std::optional<Duration> patience, const std::stop_token& stop) {
  std::vector<Job> jobs;
  for (const auto& id : ids) {
    auto job = read_stored_job(context, id);
    if (!job) return fail(job.error());
    jobs.push_back(std::move(*job));
  }
  const auto deadline = patience ? Clock::now() + *patience : Clock::time_point::max();
  for (auto& job : jobs) {
    if (job.is_over()) continue;
    auto later = (job.is_on_slurm() ? await_slurm_job : await_job)(context, job.id, deadline, stop);
    if (!later) return fail(later.error());
    job = std::move(*later);
  }
  return jobs;
}

Result<Job> cancel_job(const Context& context, const std::string& id, const std::stop_token& stop) {
  const auto deadline = Clock::now() + 30s;
  auto job = read_stored_job(context, id);
  if (job && job->is_on_slurm()) return cancel_slurm_job(context, std::move(*job), stop);
  while (job && !job->is_over() && !stop.stop_requested()) {
    if (Clock::now() > deadline) {
      return fail(Outcome::unavailable,
                  fmt::format("job {} was told to stop, and its supervisor does not answer", id),
                  "see `opkit job status " + id + "`");
    }
    // Open for reading too, so that an owner that has just gone raises no SIGPIPE.
    std::ignore = write(Fd::open(job_file(context, id, "events"), O_RDWR | O_NONBLOCK).get(), "c", 1);
    job = await_job(context, id, Clock::now() + 200ms, stop);
  }
  return job;
}

}  // namespace opkit
