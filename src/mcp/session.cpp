#include "mcp/session.hpp"

#include "base/json.hpp"

namespace opkit::mcp {

std::optional<std::stop_token> Session::begin(const Json& id) {
  const std::scoped_lock lock(mutex_);
  const auto [call, is_new] = calls_.try_emplace(dump_json(id));
  if (!is_new) return std::nullopt;
  return call->second.get_token();
}

void Session::end(const Json& id) {
  const std::scoped_lock lock(mutex_);
  calls_.erase(dump_json(id));
}

// A stop request runs the call's own callbacks, so it is made outside the lock.
void Session::cancel(const Json& id) {
  std::unique_lock lock(mutex_);
  const auto call = calls_.find(dump_json(id));
  if (call == calls_.end()) return;
  const std::stop_source source = call->second;
  lock.unlock();
  source.request_stop();
}

void Session::cancel_all() {
  std::unique_lock lock(mutex_);
  const auto calls = calls_;
  lock.unlock();
  for (const auto& [id, source] : calls) source.request_stop();
}

}  // namespace opkit::mcp
