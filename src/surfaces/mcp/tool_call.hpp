#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "call/observer.hpp"
#include "call/settings.hpp"
#include "features/jobs/promotion.hpp"
#include "surfaces/mcp/approval.hpp"
#include "surfaces/mcp/progress.hpp"
#include "surfaces/mcp/tools.hpp"

namespace opkit::mcp {

/// One `tools/call` while it runs: its approval, its progress, and its turning into a job.
class ToolCall final : CallObserver {
 public:
  struct Server {
    const Context& context;
    const ServerOptions& options;
    Tools& tools;
    Approvals& approvals;
    JoinableJobs& joinable;
    std::stop_token closing;  ///< Ends a call that has become a job.
  };

  ToolCall(Server server, const Exchange& exchange, std::function<void(Answer)> reply);

  /// Blocks until the op has ended. Replies once, which for a job is before that.
  void run();

 private:
  void starting(const AuthorisedCall& authorised, const std::string& id) override;
  void running(Capture& capture) override;
  CallSettings call_options();
  void answer_with(const Job& job);

  Server server_;
  const Exchange& exchange_;
  std::function<void(Answer)> reply_;
  Json progress_token_;
  std::optional<Progress> progress_;
  std::optional<Answer> instead_of_result_;
  Promotion promotion_;
};

}  // namespace opkit::mcp
