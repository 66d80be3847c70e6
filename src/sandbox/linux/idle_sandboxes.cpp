#include "sandbox/linux/idle_sandboxes.hpp"

#include <algorithm>
#include <list>
#include <mutex>

namespace opkit {
namespace {

constexpr std::size_t most_idle_sandboxes = 16;

// Destroying a sandbox waits for its supervisor, so never do that while holding the mutex.
struct Idle {
  std::mutex mutex;
  std::list<std::unique_ptr<Sandbox>> sandboxes;  // The latest comes last.

  auto find(const Isolation& isolation, const std::string& view_signature) {
    return std::ranges::find_if(sandboxes, [&](const auto& sandbox) {
      return sandbox->isolation == isolation && sandbox->view_signature() == view_signature;
    });
  }
};

Idle& idle() {
  static Idle only;
  return only;
}

// The one that has waited longest has had the most time to get ready.
std::unique_ptr<Sandbox> take_oldest(const Isolation& isolation, const std::string& view_signature) {
  const std::scoped_lock lock(idle().mutex);
  auto found = idle().find(isolation, view_signature);
  if (found == idle().sandboxes.end()) found = idle().find(isolation, {});
  if (found == idle().sandboxes.end()) return nullptr;
  auto sandbox = std::move(*found);
  idle().sandboxes.erase(found);
  return sandbox;
}

void keep_idle(std::unique_ptr<Sandbox> sandbox) {
  std::unique_ptr<Sandbox> oldest;
  const std::scoped_lock lock(idle().mutex);
  idle().sandboxes.push_back(std::move(sandbox));
  if (idle().sandboxes.size() <= most_idle_sandboxes) return;
  oldest = std::move(idle().sandboxes.front());
  idle().sandboxes.pop_front();
}

}  // namespace

std::unique_ptr<Sandbox> take_sandbox(const Isolation& isolation, const std::string& view_signature) {
  while (auto sandbox = take_oldest(isolation, view_signature)) {
    if (sandbox->is_sound()) return sandbox;
  }
  return std::make_unique<Sandbox>(isolation, isolation.most);
}

void prepare_spare_sandbox(const Isolation& isolation) {
  if (const std::scoped_lock lock(idle().mutex); idle().find(isolation, {}) != idle().sandboxes.end()) return;
  keep_idle(std::make_unique<Sandbox>(isolation, isolation.most));
}

void prepare_sandbox_like(const Isolation& isolation, const Launch& launch) {
  auto sandbox = std::make_unique<Sandbox>(isolation, isolation.most);
  if (sandbox->build_view(launch)) keep_idle(std::move(sandbox));
}

}  // namespace opkit
