#include "sandbox/os/file_clock.hpp"

#include <chrono>
#include <ctime>
#include <thread>

namespace opkit {

void await_file_clock(WallTime time) {
  using namespace std::chrono_literals;
  for (const auto deadline = Clock::now() + 50ms; Clock::now() < deadline;
       std::this_thread::sleep_for(200us)) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec) > time.time_since_epoch())
      return;
  }
}

}  // namespace opkit
