#include "sandbox/linux/idle_sandboxes.hpp"

#include <algorithm>
#include <list>
#include <mutex>

namespace opkit {
namespace {

constexpr std::size_t most_used_sandboxes = 16;

// Destroying a sandbox waits for its supervisor, so never do that while holding the mutex.
struct Idle {
  std::mutex mutex;
  std::unique_ptr<Sandbox> spare;
  std::list<std::unique_ptr<Sandbox>> used;  // The latest comes last.
};

Idle& idle() {
  static Idle only;
  return only;
}

std::unique_ptr<Sandbox> take_spare(const Isolation& isolation) {
  const std::scoped_lock lock(idle().mutex);
  return idle().spare && idle().spare->isolation == isolation ? std::move(idle().spare) : nullptr;
}

// The one that has waited longest has had the most time to get ready.
std::unique_ptr<Sandbox> take_oldest(const Isolation& isolation, const std::string& view_signature) {
  const std::scoped_lock lock(idle().mutex);
  const auto found = std::ranges::find_if(idle().used, [&](const auto& sandbox) {
    return sandbox->isolation == isolation && sandbox->view_signature() == view_signature;
  });
  if (found == idle().used.end()) return nullptr;
  auto sandbox = std::move(*found);
  idle().used.erase(found);
  return sandbox;
}

}  // namespace

std::unique_ptr<Sandbox> take_new_sandbox(const Isolation& isolation) {
  auto spare = take_spare(isolation);
  return spare && spare->is_sound() ? std::move(spare) : std::make_unique<Sandbox>(isolation, isolation.most);
}

void prepare_spare_sandbox(const Isolation& isolation) {
  const std::scoped_lock lock(idle().mutex);
  if (!idle().spare) idle().spare = std::make_unique<Sandbox>(isolation, isolation.most);
}

std::unique_ptr<Sandbox> take_used_sandbox(const Isolation& isolation, const std::string& view_signature) {
  while (auto sandbox = take_oldest(isolation, view_signature)) {
    if (sandbox->is_sound()) return sandbox;
  }
  return nullptr;
}

void keep_used_sandbox(std::unique_ptr<Sandbox> sandbox) {
  std::unique_ptr<Sandbox> oldest;
  const std::scoped_lock lock(idle().mutex);
  idle().used.push_back(std::move(sandbox));
  if (idle().used.size() <= most_used_sandboxes) return;
  oldest = std::move(idle().used.front());
  idle().used.pop_front();
}

}  // namespace opkit
