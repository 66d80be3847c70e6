#include "sandbox/keeper/control.hpp"

#include <fcntl.h>

#include <csignal>
#include <functional>
#include <thread>

#include "core/base/units.hpp"
#include "sandbox/keeper/link.hpp"
#include "sandbox/keeper/protocol.hpp"
#include "sandbox/process/stopping.hpp"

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

// Whether any keeper lives.
Result<bool> visit_calls(const Context& context,
                         const std::function<void(const std::string&, const Membership&)>& visit) {
  bool lives = false;
  for (const auto level : {SandboxLevel::full, SandboxLevel::basic}) {
    const auto calls =
        Link::open(context, level, Starting::never).and_then([](Link link) { return link.running_calls(); });
    if (!calls && calls.error().outcome == Outcome::not_found) continue;
    if (!calls) return fail(calls.error());
    lives = true;
    for (const auto& [id, membership] : *calls) visit(id, membership);
  }
  return lives;
}

}  // namespace

Result<Activity> activity(const Context& context) {
  Activity activity;
  const auto note = [&](const std::string& id, const Membership& call) {
    activity.processes[id] = processes_of(call);
  };
  return visit_calls(context, note).map([&](bool lives) {
    activity.is_running = lives;
    return std::move(activity);
  });
}

Result<void> stop_call(const Context& context, const std::string& id) {
  std::optional<bool> stopped;
  const auto end_it = [&](const std::string& other, const Membership& call) {
    if (other == id) stopped = stop_processes_of(call);
  };
  if (const auto visited = visit_calls(context, end_it); !visited) return fail(visited.error());
  if (!stopped) {
    return fail(Outcome::not_found, "no process of the shared sandbox belongs to call " + in_quotes(id),
                "`opkit sandbox status` lists them");
  }
  if (!*stopped) return fail(Outcome::unavailable, "the processes of call " + id + " do not end");
  return {};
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
