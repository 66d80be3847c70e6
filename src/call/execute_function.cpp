#include <algorithm>

#include "call/capture.hpp"
#include "call/execute.hpp"
#include "call/observer.hpp"
#include "call/progress.hpp"
#include "call/stop_watch.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/op/fields.hpp"
#include "core/op/output_schema.hpp"
#include "core/output/image.hpp"
#include "core/store/open_page.hpp"

namespace opkit {
namespace {

// A path was checked against the op's folder, which need not be this process's.
std::optional<Json> with_absolute_paths(const Plan& plan) {
  const auto is_path = [](const Argument& argument) { return argument.type == ArgumentType::path; };
  if (count_with_fields(plan.op->arguments, is_path) == 0) return std::nullopt;
  std::optional<Json> arguments(std::in_place, plan.arguments);
  visit_values(plan.op->arguments, *arguments, [&](const Argument& argument, Json& value) {
    if (!is_path(argument)) return;
    for (auto& path : value) path = join_path(plan.cwd, path.get<std::string>());
  });
  return arguments;
}

Reply reply_of(const Plan& plan, std::stop_token stop) {
  const auto arguments = with_absolute_paths(plan);
  try {
    return plan.op->handler(arguments ? *arguments : plan.arguments, std::move(stop));
  } catch (const std::exception& thrown) {
    return {.outcome = Outcome::failed, .message = thrown.what()};
  } catch (...) {
    return {.outcome = Outcome::failed, .message = "the function threw an exception"};
  }
}

// What a function gives once it has been told to stop may be half an answer, so it is dropped.
Reply reply_in_time(const Plan& plan, const CallSettings& options) {
  const std::stop_token& stop = options.stop;
  if (stop.stop_requested()) return {.outcome = Outcome::cancelled};
  constexpr Duration longest = std::chrono::years(100);  // Any longer could overflow the clock.
  const auto deadline = Clock::now() + std::min(plan.timeout, longest);
  const StopWatch watch(stop, deadline);
  const ProgressScope progress(options.on_progress);
  Reply reply = reply_of(plan, watch.token());
  if (Clock::now() >= deadline) {
    return {.outcome = Outcome::timeout, .message = "timed out after " + format_duration(plan.timeout)};
  }
  if (stop.stop_requested()) return {.outcome = Outcome::cancelled};
  return reply;
}

Reply as_declared(const Op& op, Reply reply) {
  if (op.output_schema.is_null() || reply.data.is_null()) return reply;
  const auto broken = find_violation(op.output_schema, reply.data);
  if (!broken) return reply;
  if (traits(reply.outcome).ok)
    return {.outcome = Outcome::bad_output, .message = "the result breaks its schema: " + *broken};
  if (reply.text.empty()) reply.text = dump_json(reply.data) + '\n';
  reply.data = nullptr;
  return reply;
}

}  // namespace

Result<CallResult> execute_function(const Context& context, const Plan& plan, const CallSettings& options,
                                    const std::string& id) {
  const Op& op = *plan.op;
  if (options.mode == CallMode::preview) {
    return fail(Outcome::unavailable, op.name + " is a function, which cannot be previewed", "use a dry run");
  }
  if (options.observer != nullptr) options.observer->calling_function();
  Reply reply = as_declared(op, reply_in_time(plan, options));
  CallResult result{.outcome = reply.outcome,
                    .sandbox = SandboxLevel::none,
                    .message = to_utf8(utf8_head(reply.message, op.max_output)),
                    .hint = to_utf8(utf8_head(reply.hint, op.max_output))};
  if (reply.image) {
    // The limit is for models, and not for a reader that takes everything.
    const bool is_whole = options.on_output && !options.bound_output;
    attach_image(result, std::move(reply.image->bytes), is_whole ? std::string::npos : max_image_size);
  }
  const std::string spelled = reply.data.is_null() ? "" : dump_json(reply.data) + '\n';
  const bool only_data = reply.text.empty() && !spelled.empty();
  const std::string& output = only_data ? spelled : reply.text;
  if (!reply.data.is_null()) result.data = std::move(reply.data);
  // Most replies have nothing to stream, save, clean or cut.
  const bool is_saved =
      options.save_output || (context.keeps_records && (!result.ok() || op.check || page_is_open(context)));
  if (!options.on_output && !is_saved && options.fullness == nullptr &&
      spelled.size() + reply.text.size() <= op.max_output &&
      std::ranges::all_of(reply.text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); })) {
    result.stdout_bytes = output.size();
    result.stdout_text = std::move(reply.text);
    return result;
  }
  Capture capture(context, op, {}, options, id);
  capture.add(Stream::out, output);
  capture.finish(result, only_data);
  capture.offer_the_rest(result);
  capture.keep_if_failed(result);
  return result;
}

}  // namespace opkit
