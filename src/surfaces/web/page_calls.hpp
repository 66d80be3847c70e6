#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "call/toolbox.hpp"
#include "surfaces/mcp/workers.hpp"

namespace opkit::web {

/// The calls that the page has started. Each is asked after by a ticket, so that it holds none of a
/// browser's few connections and outlasts a reload. Every member is thread-safe.
class PageCalls {
 public:
  using Work = std::function<CallResult(CallSettings)>;

  PageCalls(const Site& site, Duration approval_patience);
  PageCalls(const PageCalls&) = delete;
  PageCalls& operator=(const PageCalls&) = delete;
  /// Cancels every call, and waits for its end.
  ~PageCalls();

  /// Answers as `progress` does. `work` holds about `bytes` of memory.
  Result<Json> start(std::string op, Work work, std::size_t bytes);
  /// After a short wait: `ticket`, and `result` once it has ended. Until then `id` names its output, and
  /// `approval` what it waits for.
  Result<Json> progress(const std::string& ticket);
  Result<Json> cancel(const std::string& ticket);
  /// The `ticket` and `op` of those that have not ended.
  Json under_way();

 private:
  struct Call;

  Result<std::shared_ptr<Call>> find(const std::string& ticket);
  void run(const std::shared_ptr<Call>& call, const Work& work);

  const Site& site_;
  Duration approval_patience_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::deque<std::shared_ptr<Call>> calls_;  ///< Those that have ended are in the order of their ends.
  mcp::WorkerPool workers_;
};

}  // namespace opkit::web
