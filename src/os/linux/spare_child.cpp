#include "os/spare_child.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <mutex>

namespace opkit {
namespace {

struct Spare {
  std::mutex mutex;
  std::unique_ptr<Child> child;
  // Signals each change of the mounts, after which a copy of them is out of date.
  Fd mounts = Fd::open("/proc/self/mounts", O_RDONLY);

  [[nodiscard]] bool is_sound() const {
    std::array<pollfd, 2> trouble{{{mounts.get(), POLLPRI, 0}, {child->ended_fd(), POLLIN, 0}}};
    return mounts && poll(trouble.data(), trouble.size(), 0) == 0;
  }
};

std::atomic<bool> spares_in_use = false;

Spare& spare() {
  static Spare only;
  return only;
}

}  // namespace

std::unique_ptr<Child> take_child(const Isolation& isolation) {
  if (spares_in_use) {
    Spare& kept = spare();
    const std::scoped_lock lock(kept.mutex);
    if (kept.child && !kept.is_sound()) kept.child.reset();
    if (kept.child && kept.child->isolation() == isolation) return std::move(kept.child);
  }
  return std::make_unique<Child>(isolation);
}

void prepare_spare_child(const Isolation& isolation) {
  spares_in_use = true;
  Spare& kept = spare();
  const std::scoped_lock lock(kept.mutex);
  if (!kept.child) kept.child = std::make_unique<Child>(isolation);
}

}  // namespace opkit
