#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "mcp/message.hpp"
#include "mcp/session.hpp"
#include "mcp/tools.hpp"
#include "mcp/workers.hpp"

namespace opkit::mcp {

// Each running call holds a few descriptors, and 1,024 of them is the usual limit of a process.
inline constexpr WorkerPool::Capacity call_capacity{.threads = 128, .tasks = 1024, .bytes = 256 * mib};

/// Takes a message to the client. May be called on any thread, after `handle` has returned.
using Send = std::function<void(const Json& message)>;

/// MCP's methods, for every transport and any number of clients. Every member is thread-safe.
/// Its destructor waits for the calls in flight.
class Dispatcher {
 public:
  explicit Dispatcher(const Toolbox& toolbox, std::vector<BuiltinTool> builtins = builtin_tools());

  /// Never waits for a call. Every request gets one response through `send`, unless it is cancelled.
  void handle(Message message, const std::shared_ptr<Session>& session, const Send& send);

  /// Whether no call is in flight, after waiting at most `patience` for that.
  bool wait_until_idle(std::chrono::milliseconds patience) { return workers_.wait_until_idle(patience); }

 private:
  void start_call(Message message, const std::shared_ptr<Session>& session, const Send& send);
  Answer answer_at_once(const Message& request);
  [[nodiscard]] Answer run_call(const Message& request, const std::stop_token& stop) const;
  [[nodiscard]] Json introduction() const;
  [[nodiscard]] Json respond(const Message& request, Answer answer) const;

  Toolbox toolbox_;
  Json server_info_;
  Tools tools_;
  WorkerPool workers_{call_capacity};  // Last, because its tasks use the other members.
};

}  // namespace opkit::mcp
