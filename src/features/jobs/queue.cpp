#include "features/jobs/queue.hpp"

#include <fcntl.h>

#include <thread>

#include "core/base/text.hpp"

// Every place is a locked byte of one empty file, so the kernel frees it however its holder ends. The first
// bytes are the slots of running jobs. A job in line holds the byte whose offset is the time of its arrival.
namespace opkit {
namespace {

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

// The nearest, found by halving: then each job that leaves the line wakes only one other.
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
  // No call waits for any one of several locks, so the first in line looks, ever less often.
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

}  // namespace opkit
