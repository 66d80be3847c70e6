#include "surfaces/agent/calls.hpp"

#include <algorithm>

#include "core/base/side_by_side.hpp"
#include "core/op/definition.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit::agent {
namespace {

constexpr std::size_t most_side_by_side = 8;

Result<Json> admit(const ToolCall& call, const CallContext& context) {
  const auto op = context.offered.find(call.name);
  if (!op) return fail(op.error());
  for (const auto& secret : context.withheld) {
    if (asks_for_variable((*op)->grants, secret.first)) {
      return fail(Outcome::denied,
                  fmt::format("{} asks for {}, the model's own key", call.name, secret.first),
                  "the user can keep the model's key under another name, and give that as --key-name");
    }
  }
  return parse_arguments(call.arguments);
}

CallResult run_call(const ToolCall& call, const CallContext& context, const CallOptions& options) {
  if (options.stop.stop_requested()) return CallResult::from({Outcome::cancelled, "not started"}, call.name);
  try {
    const auto arguments = admit(call, context);
    if (arguments) return context.tools.call(call.name, *arguments, options);
    return context.tools.refuse ? context.tools.refuse(call.name, arguments.error(), options)
                                : CallResult::from(arguments.error(), call.name);
  } catch (const std::exception& fault) {
    return CallResult::from({Outcome::failed, fault.what()}, call.name);
  } catch (...) {
    return CallResult::from({Outcome::failed, "the tool threw an exception"}, call.name);
  }
}

std::vector<CallResult> run_together(std::span<const ToolCall> calls, const CallContext& context) {
  CallOptions options = context.options;
  if (calls.size() > 1) options.approve = nullptr;
  std::vector<CallResult> results(calls.size());
  side_by_side(calls.size(), most_side_by_side,
               [&](std::size_t at) { results[at] = run_call(calls[at], context, options); });
  return results;
}

}  // namespace

void run_calls(std::span<const ToolCall> calls, const CallContext& context,
               const std::function<bool(const ToolCall&, CallResult)>& on_result) {
  const auto writes = [&](const ToolCall& call) {
    const auto op = context.offered.find(call.name);
    return op && can_write((*op)->grants);
  };
  bool going_on = true;
  while (going_on && !calls.empty()) {
    const auto readers = std::ranges::find_if(calls, writes) - calls.begin();
    const auto batch = calls.first(std::max<std::size_t>(readers, 1));
    auto results = run_together(batch, context);
    for (std::size_t at = 0; at < batch.size(); ++at)
      going_on &= on_result(batch[at], std::move(results[at]));
    calls = calls.subspan(batch.size());
  }
}

}  // namespace opkit::agent
