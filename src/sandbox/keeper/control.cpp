#include "sandbox/keeper/control.hpp"

#include <fcntl.h>

#include <csignal>
#include <thread>

#include "core/base/units.hpp"
#include "sandbox/keeper/link.hpp"
#include "sandbox/keeper/protocol.hpp"

namespace opkit::keeper {
namespace {

using namespace std::chrono_literals;

// 0 where none lives.
Result<pid_t> any_keeper(const Fd& roll) {
  struct flock holder{.l_type = F_WRLCK};
  if (fcntl(roll.get(), F_GETLK, &holder) == 0 && (holder.l_type == F_UNLCK || holder.l_pid > 0))
    return holder.l_type == F_UNLCK ? 0 : holder.l_pid;
  return fail(Outcome::unavailable, "cannot tell which process keeps the shared sandbox");
}

bool leaves_after(const Fd& roll, pid_t keeper, int signal) {
  kill(keeper, signal);
  for (const auto deadline = Clock::now() + 4s; Clock::now() < deadline; std::this_thread::sleep_for(2ms)) {
    if (any_keeper(roll) != keeper) return true;
  }
  return false;
}

}  // namespace

Result<Activity> activity(const Context& context) {
  Activity activity;
  for (const auto level : {SandboxLevel::full, SandboxLevel::basic}) {
    const auto calls =
        Link::open(context, level, Starting::never).and_then([](Link link) { return link.running_calls(); });
    if (!calls && calls.error().outcome == Outcome::not_found) continue;
    if (!calls) return fail(calls.error());
    activity.is_running = true;
    for (const auto& [id, membership] : *calls) activity.processes[id] = processes_of(membership);
  }
  return activity;
}

Result<std::size_t> stop_all(const Context& context) {
  constexpr std::size_t most_keepers = 16;  // New calls start new ones.
  const Fd roll = Fd::open(roll_path(context), O_RDWR);
  if (!roll && errno == ENOENT) return 0;
  for (std::size_t count = 0; count < most_keepers; ++count) {
    const auto keeper = any_keeper(roll);
    if (!keeper || *keeper == 0) return keeper.map([&](pid_t /*none*/) { return count; });
    if (!leaves_after(roll, *keeper, SIGTERM) && !leaves_after(roll, *keeper, SIGKILL))
      return fail(Outcome::unavailable, "the keeper, process " + std::to_string(*keeper) + ", does not end");
  }
  return fail(Outcome::unavailable, "new calls keep starting the shared sandbox again", "end those first");
}

}  // namespace opkit::keeper
