#include "base/json.hpp"
#include "call/capture.hpp"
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

Result<CallResult> execute_function(const Site& site, const Plan& plan, const CallOptions& options,
                                    const std::string& id) {
  if (options.mode == CallMode::preview) {
    return fail(Outcome::unavailable, plan.op->name + " is a function, which cannot be previewed",
                "use a dry run");
  }
  Reply reply = reply_of(plan, options.stop);
  CallResult result{.outcome = reply.outcome,
                    .sandbox = SandboxLevel::none,
                    .message = std::move(reply.message),
                    .hint = std::move(reply.hint)};
  const bool only_data = reply.text.empty() && !reply.data.is_null();
  Capture capture(site, *plan.op, {}, options, id);
  capture.add(Stream::out, only_data ? dump_json(reply.data) + '\n' : reply.text);
  if (!reply.data.is_null()) result.data = std::move(reply.data);
  capture.finish(result, only_data);
  capture.offer_the_rest(result);
  return result;
}

}  // namespace opkit
