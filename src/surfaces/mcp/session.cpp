#include "surfaces/mcp/session.hpp"

#include "core/base/digest.hpp"
#include "core/base/json.hpp"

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

void Session::set_capabilities(Json capabilities) {
  const std::scoped_lock lock(mutex_);
  capabilities_ = std::move(capabilities);
}

Json Session::capabilities() {
  const std::scoped_lock lock(mutex_);
  return capabilities_;
}

Json Session::ask(const Send& send, Json request, Clock::duration patience, const std::stop_token& stop) {
  const std::string id = random_id(24);
  request.update({{"jsonrpc", "2.0"}, {"id", id}});
  std::unique_lock lock(mutex_);
  if (input_ended_) return nullptr;
  const std::optional<Json>& answer = questions_[id];
  lock.unlock();
  send(request);
  lock.lock();
  const bool settled = answered_.wait_for(lock, stop, patience, [&] { return answer || input_ended_; });
  Json result = answer.value_or(Json());
  questions_.erase(id);
  lock.unlock();
  if (!settled) send(make_notification("notifications/cancelled", {{"requestId", id}}));
  return result;
}

void Session::take_response(const Message& response) {
  const std::scoped_lock lock(mutex_);
  const auto question =
      response.id.is_string() ? questions_.find(response.id.get<std::string>()) : questions_.end();
  if (question == questions_.end() || question->second) return;
  question->second.emplace(response.params);
  answered_.notify_all();
}

void Session::end_input() {
  const std::scoped_lock lock(mutex_);
  input_ended_ = true;
  answered_.notify_all();
}

}  // namespace opkit::mcp
