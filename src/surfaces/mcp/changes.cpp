#include "surfaces/mcp/changes.hpp"

#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace opkit::mcp {
namespace {

constexpr std::chrono::milliseconds manifest_check_interval{250};
constexpr std::size_t most_listeners = 1024;

Json on_subscription(const Json& id, Json content = Json::object()) {
  if (!id.is_null()) content["_meta"]["io.modelcontextprotocol/subscriptionId"] = id;
  return content;
}

}  // namespace

void ChangeNotices::announce(const std::shared_ptr<Session>& session, const Send& send) {
  const std::scoped_lock lock(mutex_);
  listeners_.remove_if(
      [&](const Listener& old) { return old.id.is_null() && old.session.lock() == session; });
  add({.session = session, .send = send, .edition = tools_.edition()});
}

tl::expected<void, RpcError> ChangeNotices::subscribe(const Message& request,
                                                      const std::shared_ptr<Session>& session,
                                                      const Send& send) {
  const Json& filter = member(request.params, "notifications");
  if (!filter.is_object()) return rpc_error(ErrorCode::invalid_params, "`notifications` must be an object");
  const std::scoped_lock lock(mutex_);
  drop_departed();
  if (listeners_.size() >= most_listeners)
    return rpc_error(ErrorCode::internal,
                     fmt::format("the server holds at most {} subscriptions", most_listeners));
  const auto stop = session->begin(request.id);
  if (!stop) return rpc_error(ErrorCode::invalid_request, "a request with this id is still open");
  const bool wants_tools = member(filter, "toolsListChanged") == true;
  add({session, send, request.id, *stop, wants_tools, tools_.edition()});
  Json agreed{{"notifications", Json::object()}};
  if (wants_tools) agreed["notifications"]["toolsListChanged"] = true;
  send(make_notification("notifications/subscriptions/acknowledged", on_subscription(request.id, agreed)));
  return {};
}

void ChangeNotices::close(const std::shared_ptr<Session>& session) {
  const std::scoped_lock lock(mutex_);
  drop_departed();
  listeners_.remove_if([&](const Listener& listener) {
    if (listener.session.lock() != session) return false;
    if (listener.id.is_null()) return true;
    session->end(listener.id);
    listener.send(make_response(listener.id, on_subscription(listener.id, {{"resultType", "complete"}})));
    return true;
  });
}

void ChangeNotices::add(Listener listener) {
  listeners_.push_back(std::move(listener));
  if (!watcher_.joinable()) watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void ChangeNotices::drop_departed() {
  listeners_.remove_if([](const Listener& listener) {
    const auto session = listener.session.lock();
    if (session && !listener.stop.stop_requested()) return false;
    if (session) session->end(listener.id);
    return true;
  });
}

void ChangeNotices::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!timer_.wait_for(lock, stop, manifest_check_interval, [&] { return stop.stop_requested(); })) {
    const auto edition = tools_.edition();
    drop_departed();
    for (auto& listener : listeners_) {
      if (listener.wants_tools && std::exchange(listener.edition, edition) != edition)
        listener.send(make_notification("notifications/tools/list_changed", on_subscription(listener.id)));
    }
  }
}

}  // namespace opkit::mcp
