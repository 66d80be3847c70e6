#include "surfaces/mcp/tool_call.hpp"

#include "core/base/json.hpp"
#include "features/jobs/answers.hpp"
#include "surfaces/mcp/tasks.hpp"

namespace opkit::mcp {

ToolCall::ToolCall(Server server, const Exchange& exchange, std::function<void(Answer)> reply)
    : server_(std::move(server)),
      exchange_(exchange),
      reply_(std::move(reply)),
      promotion_(server_.context, {.asked_at = exchange.received,
                                   .patience = server_.options.detach_after,
                                   .caller = exchange.stop,
                                   .closing = server_.closing,
                                   .answer = [this](const Job& job) { answer_with(job); },
                                   .joinable = &server_.joinable}) {
  const Json& token = member(member(exchange.request.params, "_meta"), "progressToken");
  if (token.is_string() || token.is_number()) progress_token_ = token;
}

void ToolCall::run() {
  const Json& params = exchange_.request.params;
  tl::expected<CallResult, RpcError> result;
  try {
    result = server_.tools.call(text_member(params, "name"), member(params, "arguments"), call_options(),
                                &promotion_);
  } catch (const std::exception& fault) {
    result = CallResult::from({Outcome::internal, fault.what()});
  }
  if (!promotion_.has_answered()) {
    reply_(instead_of_result_ ? std::move(*instead_of_result_) : result.map(tool_result));
  } else {
    promotion_.finish(result ? *result : CallResult::from({Outcome::invalid, result.error().message}));
  }
}

CallSettings ToolCall::call_options() {
  CallSettings options{.surface = "mcp",
                       .stop = promotion_.stop(),
                       .bound_output = true,
                       .prepare_next = true,
                       .observer = this,
                       .wording = hint_for_tools};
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

void ToolCall::starting(const AuthorisedCall& authorised, const std::string& id) {
  if (!progress_token_.is_null() && !progress_) progress_.emplace(progress_token_, authorised.secrets);
  if (server_.options.jobs) promotion_.starting(authorised, id);
}

void ToolCall::running(Capture& capture) {
  promotion_.running(capture);
  if (promotion_.has_answered() || promotion_.stop().stop_requested()) return;
  if (const auto notice = progress_ ? progress_->due() : std::nullopt) exchange_.send(*notice);
}

void ToolCall::answer_with(const Job& job) {
  CallResult result = job_status(job);
  // A built-in's result may go stale while it waits, which only a repeated call can tell.
  const bool repeats = result.op.starts_with(builtin_prefix);
  result.hint =
      repeats
          ? fmt::format("there is no result yet: call {} again to go on waiting", result.op)
          : fmt::format(
                R"(do not call it again: call _job_status with {{"id":"{}","wait":45}}, then _job_result)",
                job.id);
  if (repeats) result.outcome = Outcome::running;
  reply_(!repeats && accepts_tasks(exchange_.request) ? created_task(job) : tool_result(result));
}

}  // namespace opkit::mcp
