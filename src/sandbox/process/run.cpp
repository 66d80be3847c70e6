#include "sandbox/process/run.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>

#include "core/base/units.hpp"
#include "sandbox/os/descriptors.hpp"

namespace opkit {
namespace {

using namespace std::chrono_literals;

constexpr int stop_check_ms = 25;
constexpr auto usage_check_interval = 50ms;
constexpr auto sleep_check_interval = 200ms;
// Some processes that outlast the command still print its output, such as the reader in `>(…)`.
constexpr auto last_output_grace = 200ms;

class Follower {
 public:
  // NOLINTNEXTLINE(*-member-init): the buffer
  Follower(Child& child, const Launch& launch, const OutputSink& sink, Attendance attendance)
      : child_(child),
        attendance_(std::move(attendance)),
        ceilings_(launch.ceilings),
        idle_timeout_(launch.idle_timeout),
        idle_only_asleep_(launch.idle_only_asleep),
        sink_(sink) {}

  Run follow(const std::stop_token& stop) {
    while (attend(stop)) {
    }
    run_.ending = child_.wait();
    const auto deadline = Clock::now() + last_output_grace;
    while (run_.ending.lives_on && (child_.output(Stream::out) || child_.output(Stream::err)) &&
           Clock::now() < deadline) {
      if (!attend(stop)) run_.ending = child_.wait();
    }
    drain(Stream::out);
    drain(Stream::err);
    if (!fault_.empty()) run_.ending = {.fault = fault_};
    return run_;
  }

 private:
  // One round. False once the child has an ending to give.
  bool attend(const std::stop_token& stop) {
    std::array<pollfd, 4> watched{{{child_.output(Stream::out).get(), POLLIN, 0},
                                   {child_.output(Stream::err).get(), POLLIN, 0},
                                   {child_.ended_fd(), POLLIN, 0},
                                   {attendance_.fd, POLLIN, 0}}};
    const auto polled = Clock::now();
    if (poll(watched.data(), watched.size(), stop_check_ms) < 0 && errno != EINTR) give_up("poll");
    if (watched[3].revents != 0) attendance_.fd = -1;
    if ((watched[3].revents & POLLIN) != 0) attendance_.fd = attendance_.on_readable();
    if (watched[0].revents != 0) pump(Stream::out);
    if (watched[1].revents != 0) pump(Stream::err);
    if (watched[2].revents != 0 || watched[2].fd < 0 || !fault_.empty()) return false;
    if (attendance_.tick) attendance_.tick();
    if (attendance_.next_signal) {
      while (const int number = attendance_.next_signal()) child_.signal(number);
    } else if (stop.stop_requested()) {
      cancel(attendance_.stop_signal ? attendance_.stop_signal() : 0);
    }
    check_usage();
    check_idleness(polled);
    return true;
  }

  void cancel(int signal = 0) {
    if (!std::exchange(run_.cancelled, true)) child_.terminate(signal);
  }

  void give_up(std::string_view step) {
    const int cause = errno;
    if (fault_.empty()) fault_ = fmt::format("{} failed: {}", step, error_text(cause));
    child_.kill();
  }

  // A terminal gives this error in place of an end of file.
  static bool has_hung_up(const Fd& terminal) {
    if (errno != EIO) return false;
    const bool is_terminal = isatty(terminal.get()) != 0;
    errno = EIO;
    return is_terminal;
  }

  ssize_t pump(Stream stream) {
    Fd& pipe = child_.output(stream);
    const auto count = read(pipe.get(), buffer_.data(), buffer_.size());
    if (count < 0 && errno == EINTR) return 0;
    if (count < 0 && !has_hung_up(pipe)) give_up("reading its output");
    if (count <= 0) {
      pipe.reset();
      return 0;
    }
    if (idle_timeout_) last_output_ = Clock::now();
    // A flood moves faster through a larger pipe.
    if (static_cast<std::size_t>(count) == 64 * kib && !std::exchange(widened_, true)) {
      enlarge_pipe(pipe.get(), mib);
    }
    if (!sink_(stream, {buffer_.data(), static_cast<std::size_t>(count)})) {
      pipe.reset();
      if (!attendance_.next_signal) cancel();  // Else its next write fails, as in a plain shell.
    }
    return count;
  }

  // Takes what is there and waits for nothing, in case the pipe was passed to a process outside.
  void drain(Stream stream) {
    if (!child_.output(stream)) return;
    // A terminal counts only the bytes that it has already moved along.
    for (pollfd terminal{child_.output(stream).get(), POLLIN, 0};
         isatty(child_.output(stream).get()) != 0 && poll(&terminal, 1, 0) > 0;) {
      pump(stream);
    }
    int left = 0;
    if (child_.output(stream) && ioctl(child_.output(stream).get(), FIONREAD, &left) != 0)
      give_up("reading its output");
    while (left > 0 && child_.output(stream)) left -= static_cast<int>(pump(stream));
  }

  // Silence is known only up to the last poll, however long opkit has waited for a core since.
  void check_idleness(Clock::time_point polled) {
    if (idle_only_asleep_) {
      if (Clock::now() < next_sleep_check_) return;
      // One look proves nothing where opkit itself has not run for a while.
      const bool overdue = Clock::now() - next_sleep_check_ > sleep_check_interval;
      // It may have computed until just now, so sleep counts from the first look that finds it.
      const bool was_asleep = std::exchange(asleep_, child_.asleep());
      const bool was_served = attendance_.was_served && attendance_.was_served();
      if (overdue || was_served || !was_asleep || !asleep_) last_output_ = Clock::now();
      next_sleep_check_ = Clock::now() + sleep_check_interval;
    }
    if (!idle_timeout_ || run_.cancelled || polled - last_output_ < *idle_timeout_) return;
    run_.idle = true;
    cancel();
  }

  void check_usage() {
    const auto now = Clock::now();
    if (now < next_usage_check_ || run_.exceeded) return;
    const Ceilings used = child_.usage(ceilings_);
    if (used.memory > ceilings_.memory) run_.exceeded = Resource::memory;
    if (used.processes > ceilings_.processes) run_.exceeded = Resource::processes;
    if (used.temp > ceilings_.temp) run_.exceeded = Resource::temp;
    if (run_.exceeded) child_.kill();
    // Looking takes at most 2% of a core, but happens at least once a second.
    next_usage_check_ =
        Clock::now() + std::clamp<Clock::duration>((Clock::now() - now) * 50, usage_check_interval, 1s);
  }

  Child& child_;
  Attendance attendance_;
  const Ceilings& ceilings_;
  std::optional<Duration> idle_timeout_;
  bool idle_only_asleep_;
  bool asleep_ = false;
  Clock::time_point next_sleep_check_ = Clock::now() + sleep_check_interval;
  Clock::time_point last_output_ = Clock::now();
  const OutputSink& sink_;
  Run run_;
  std::string fault_;
  std::array<char, 64 * kib> buffer_;  // Left as it is, so that its pages stay untouched.
  bool widened_ = false;
  Clock::time_point next_usage_check_ = Clock::now() + usage_check_interval;
};

}  // namespace

Run follow(Child& child, const Launch& launch, const OutputSink& sink, const std::stop_token& stop,
           Attendance attendance) {
  return Follower(child, launch, sink, std::move(attendance)).follow(stop);
}

}  // namespace opkit
