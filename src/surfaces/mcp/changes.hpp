#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "surfaces/mcp/session.hpp"
#include "surfaces/mcp/tools.hpp"

namespace opkit::mcp {

/// Tells clients when the list of tools has changed. Every member is thread-safe.
class ChangeNotices {
 public:
  explicit ChangeNotices(Tools& tools) : tools_(tools) {}

  /// For a session that began with `initialize`, while it lasts. Replaces its earlier `send`.
  void announce(const std::shared_ptr<Session>& session, const Send& send);

  /// Serves `subscriptions/listen` until it is cancelled or closed. Only a refusal is answered at once.
  tl::expected<void, RpcError> subscribe(const Message& request, const std::shared_ptr<Session>& session,
                                         const Send& send);

  /// Sends the session no more notices, and answers its subscriptions.
  void close(const std::shared_ptr<Session>& session);

 private:
  struct Listener {
    std::weak_ptr<Session> session;
    Send send;
    Json id;  ///< Of the subscription, or null.
    std::stop_token stop;
    bool wants_tools = true;
    std::uint64_t edition = 0;
  };

  void add(Listener listener);
  void drop_departed();
  void watch(const std::stop_token& stop);

  Tools& tools_;
  std::mutex mutex_;
  std::condition_variable_any timer_;
  std::list<Listener> listeners_;
  std::jthread watcher_;  // Last, because it uses the other members.
};

}  // namespace opkit::mcp
