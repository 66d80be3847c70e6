#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "surfaces/mcp/options.hpp"
#include "surfaces/web/guard.hpp"
#include "surfaces/web/page_calls.hpp"
#include "surfaces/web/page_questions.hpp"
#include "surfaces/web/pulse.hpp"

namespace opkit::web {

/// What the page's scripts call: each action is a POST of a JSON object to `/api/NAME`.
class PageApi {
 public:
  PageApi(const Toolbox& toolbox, const mcp::ServerOptions& options);
  PageApi(const PageApi&) = delete;
  PageApi& operator=(const PageApi&) = delete;
  ~PageApi() { closing_.request_stop(); }

  /// The link's secret opens only the route that gives `session_key`, and that key all others.
  std::vector<Route> routes(const std::string& session_key);

 private:
  using Action = std::function<Result<Json>(const Question&)>;

  Route route(std::string_view name, Action action, Access access = Access::session);
  Result<Json> start_call(const Question& question);
  Result<Json> start_check(const Question& question);
  Json sense();

  const Toolbox& toolbox_;
  bool starts_jobs_;
  std::stop_source closing_;
  std::shared_ptr<const Catalog> sensed_catalog_;
  std::uint64_t catalog_changes_ = 0;
  PageCalls calls_;
  Pulse pulse_;
  mcp::WorkerPool workers_;
};

}  // namespace opkit::web
