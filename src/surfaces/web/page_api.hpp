#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "core/store/open_page.hpp"
#include "features/builtins/builtin.hpp"
#include "opkit/json.hpp"
#include "surfaces/mcp/options.hpp"
#include "surfaces/mcp/workers.hpp"
#include "surfaces/web/guard.hpp"
#include "surfaces/web/http.hpp"
#include "surfaces/web/page_questions.hpp"
#include "surfaces/web/replies.hpp"

namespace opkit::web {

/// Sends open pages a line of JSON whenever `changes` gives a new one, and now and then to show that the
/// connection lives. While any listens, the workspace's page counts as open.
class Pulse {
 public:
  Pulse(const Context& context, std::function<Json()> changes)
      : context_(context), changes_(std::move(changes)) {}

  /// On the server's thread.
  void listen(std::unique_ptr<Responder> responder);

 private:
  void send_changes(const std::stop_token& stop);
  void forget(const Responder* responder);

  const Context& context_;
  std::function<Json()> changes_;
  std::mutex mutex_;
  std::condition_variable_any joined_;
  std::map<const Responder*, std::unique_ptr<Responder>> listeners_;
  std::optional<Claim> open_;
  std::string last_line_;  ///< Empty while a listener has had none.
  std::jthread thread_;
};

/// What the page's scripts call: each action is a POST of a JSON object to `/api/NAME`.
class PageApi {
 public:
  PageApi(const Toolbox& toolbox, mcp::ServerOptions options);
  PageApi(const PageApi&) = delete;
  PageApi& operator=(const PageApi&) = delete;
  ~PageApi() { closing_.request_stop(); }

  /// The link's secret opens only the route that gives `session_key`, and that key all others.
  std::vector<Route> routes(const std::string& session_key);

 private:
  using Action = std::function<Result<Json>(const Question&)>;
  using Reply = std::function<void(const Result<Json>&)>;
  using Task = std::function<void(const Json& given, const Reply&)>;
  using Work = std::function<Result<CallResult>(const Json& given, CallSettings, Promotion&)>;

  static Route task_route(std::string_view name, mcp::WorkerPool& pool, Task task,
                          Access access = Access::session);
  Route route(std::string_view name, Action action, Access access = Access::session);
  /// For work that may wait for approval, or become a job.
  Route work_route(std::string_view name, mcp::WorkerPool& pool, Work work);
  Route builtin_route(Builtin builtin);
  Json changes();

  const Toolbox& toolbox_;
  mcp::ServerOptions options_;
  std::stop_source closing_;
  std::shared_ptr<const Catalog> seen_catalog_;
  std::uint64_t catalog_changes_ = 0;
  std::atomic<std::uint64_t> job_changes_ = 0;  ///< Starts and ends of the jobs that the page's calls became.
  Replies replies_;
  Pulse pulse_;
  // Questions never queue behind calls.
  mcp::WorkerPool calls_{{.threads = 64, .tasks = 64, .bytes = 64 * mib}};
  mcp::WorkerPool questions_{{.threads = 32, .tasks = 256, .bytes = 64 * mib}};
};

}  // namespace opkit::web
