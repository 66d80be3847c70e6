#include "jobs/queue.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "base/text.hpp"

namespace opkit {

Result<std::uint64_t> max_running_jobs(const Site& site) {
  constexpr std::uint64_t least_default = 16;
  constexpr std::uint64_t most = 10'000;
  const std::string text = site.variable("OPKIT_MAX_JOBS");
  if (text.empty())
    return std::max<std::uint64_t>(least_default, std::uint64_t{2} * std::thread::hardware_concurrency());
  const auto number = parse_number<std::uint64_t>(text).value_or(0);
  if (number >= 1 && number <= most) return number;
  return fail(Outcome::bad_config, "OPKIT_MAX_JOBS is " + in_quotes(text),
              fmt::format("set it to a number from 1 to {}", most));
}

// A slot is a locked byte of one file, so the kernel frees it however its holder ends. Those in line sleep
// on a lock, and only the first of them looks for a free slot.
Result<Fd> take_job_slot(const Site& site, const std::stop_token& stop) {
  const auto slots = max_running_jobs(site);
  if (!slots) return fail(slots.error());
  const Fd line = Fd::open(site.state + "/job-queue", O_RDWR | O_CREAT);
  Fd places = Fd::open(site.state + "/job-slots", O_RDWR | O_CREAT);
  const auto broken = [] {
    return fail(Outcome::unavailable, "cannot join the queue of jobs: " + error_text(errno));
  };
  if (!line || !places) return broken();
  while (!stop.stop_requested() && flock(line.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return broken();
  }
  while (!stop.stop_requested()) {
    for (std::uint64_t slot = 0; slot < *slots; ++slot) {
      struct flock range{
          .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(slot), .l_len = 1};
      if (fcntl(places.get(), F_OFD_SETLK, &range) == 0) return places;
      if (errno != EAGAIN && errno != EACCES) return broken();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return fail(Outcome::cancelled, "the job was cancelled while it was queued");
}

}  // namespace opkit
