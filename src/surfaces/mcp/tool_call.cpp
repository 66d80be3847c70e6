#include "surfaces/mcp/tool_call.hpp"

#include "core/base/json.hpp"
#include "features/jobs/answers.hpp"
#include "surfaces/mcp/tasks.hpp"

namespace opkit::mcp {

ToolCall::ToolCall(Server server, const Exchange& exchange, std::function<void(Answer)> reply)
    : server_(std::move(server)), exchange_(exchange), reply_(std::move(reply)), promotion_(server_.site) {
  link_.emplace(exchange.stop, [this] { stop_.request_stop(); });
  const Json& token = member(member(exchange.request.params, "_meta"), "progressToken");
  if (token.is_string() || token.is_number()) progress_token_ = token;
}

void ToolCall::run() {
  const Json& params = exchange_.request.params;
  tl::expected<CallResult, RpcError> result;
  try {
    result = server_.tools.call(text_member(params, "name"), member(params, "arguments"), call_options());
  } catch (const std::exception& fault) {
    result = CallResult::from({Outcome::internal, fault.what()});
  }
  if (!detached_) {
    reply_(instead_of_result_ ? std::move(*instead_of_result_) : result.map(tool_result));
  } else {
    promotion_.finish(result ? *result : CallResult::from({Outcome::invalid, result.error().message}));
  }
}

CallSettings ToolCall::call_options() {
  CallSettings options{.surface = "mcp",
                       .stop = stop_.get_token(),
                       .bound_output = true,
                       .prepare_next = true,
                       .observer = this};
  if (!progress_token_.is_null()) {
    options.on_output = [this](Stream stream, std::string_view bytes) {
      if (progress_) progress_->add(stream, bytes);
      return true;
    };
  }
  options.approve = [this](const CallPlan& plan) {
    auto decision = server_.approvals.decide(exchange_, plan.to_json());
    instead_of_result_ = std::move(decision.reply);
    return decision.approved;
  };
  return options;
}

void ToolCall::starting(const Clearance& clearance, const std::string& id) {
  if (!progress_token_.is_null() && !progress_) progress_.emplace(progress_token_, clearance.secrets);
  if (!server_.options.jobs) return;
  promotion_.prepare(clearance, id);
  // The client's clock has run since it asked. Even after a long wait, a quick op should not become a job.
  const Duration patience = server_.options.detach_after;
  detach_at_ = std::max(exchange_.received + patience, Clock::now() + std::min(patience, Duration(1000)));
}

void ToolCall::running(Capture& capture) {
  if (detached_) {
    if (promotion_.cancel_requested() || server_.closing.stop_requested()) stop_.request_stop();
    return;
  }
  if (stop_.stop_requested()) return;
  if (Clock::now() >= detach_at_) {
    detach(capture);
  } else if (const auto notice = progress_ ? progress_->due() : std::nullopt) {
    exchange_.send(*notice);
  }
}

void ToolCall::detach(Capture& capture) {
  detach_at_ = Clock::time_point::max();
  const auto job = promotion_.promote(capture);
  if (!job) return;
  detached_ = true;
  link_.reset();
  CallResult result = job_status(*job);
  result.hint = fmt::format(
      R"(do not call it again: call _job_status with {{"id":"{}","wait":45}}, then _job_result)", job->id);
  reply_(accepts_tasks(exchange_.request) ? created_task(*job) : tool_result(result));
}

}  // namespace opkit::mcp
