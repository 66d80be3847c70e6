#include "call/execute.hpp"

namespace opkit {
namespace {

Reply reply_of(const Plan& plan, const std::stop_token& stop) {
  try {
    return plan.op->handler(plan.arguments, stop);
  } catch (const std::exception& thrown) {
    return {.outcome = Outcome::failed, .message = thrown.what()};
  } catch (...) {
    return {.outcome = Outcome::failed, .message = "the function threw an exception"};
  }
}

}  // namespace

Result<CallResult> execute_function(const Plan& plan, const CallOptions& options) {
  if (options.mode == CallMode::preview) {
    return fail(Outcome::unavailable, plan.op->name + " is a function, which cannot be previewed",
                "use a dry run");
  }
  Reply reply = reply_of(plan, options.stop);
  CallResult result{.outcome = reply.outcome,
                    .stdout_text = to_utf8(reply.text),
                    .stdout_bytes = reply.text.size(),
                    .sandbox = SandboxLevel::none,
                    .message = std::move(reply.message),
                    .hint = std::move(reply.hint)};
  if (!reply.data.is_null()) result.data = std::move(reply.data);
  return result;
}

}  // namespace opkit
