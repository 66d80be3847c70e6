#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "features/jobs/promotion.hpp"
#include "surfaces/mcp/changes.hpp"
#include "surfaces/mcp/message.hpp"
#include "surfaces/mcp/options.hpp"
#include "surfaces/mcp/session.hpp"
#include "surfaces/mcp/tools.hpp"
#include "surfaces/mcp/workers.hpp"

namespace opkit::mcp {

// Each running call holds a few descriptors, and 1,024 of them is the usual limit of a process.
inline constexpr WorkerPool::Capacity call_capacity{.threads = 128, .tasks = 1024, .bytes = 256 * mib};

/// MCP's methods, for every transport and any number of clients. Every member is thread-safe.
class Dispatcher {
 public:
  explicit Dispatcher(const Toolbox& toolbox, ServerOptions options = {});
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  /// Cancels the calls that have become jobs, and waits for all calls.
  ~Dispatcher() { closing_.request_stop(); }

  /// Never waits for a call. Every request gets one response through `send`, unless it is cancelled.
  /// Before that, `send` may get notifications and requests that belong to it; the client's responses to
  /// those come here too, with the same session.
  void handle(Message message, const std::shared_ptr<Session>& session, const Send& send);

  /// Gives a session that began with `initialize` its list-changed notices, for as long as it exists.
  void announce_changes(const std::shared_ptr<Session>& session, const Send& send) {
    notices_.announce(session, send);
  }

  /// The client will send nothing more: open approvals are denied, and subscriptions end.
  void end_input(const std::shared_ptr<Session>& session);

  WorkerPool& workers() { return workers_; }

  /// Waits up to `patience` for each pool. True if no call is left, not even one that became a job.
  bool wait_until_idle(std::chrono::milliseconds patience) {
    return workers_.wait_until_idle(patience) && job_workers_.wait_until_idle(patience);
  }

 private:
  void start_work(Message message, const std::shared_ptr<Session>& session, const Send& send);
  void work_on(const Exchange& exchange);
  void reply(const Exchange& exchange, Answer answer) const;
  Answer answer_at_once(const Message& request, Session& session);
  [[nodiscard]] Json introduction(Era era) const;
  [[nodiscard]] Json respond(const Message& request, Answer answer) const;

  Toolbox toolbox_;
  ServerOptions options_;
  Json server_info_;
  Tools tools_;
  Approvals approvals_{options_};
  ChangeNotices notices_{tools_};
  JoinableJobs joinable_;
  std::stop_source closing_;
  // Last, because their tasks use the other members. Questions about jobs never queue behind the jobs.
  WorkerPool job_workers_{call_capacity};
  WorkerPool workers_{call_capacity};
};

}  // namespace opkit::mcp
