#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <span>
#include <thread>

#include "call/settings.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/side_by_side.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/op/definition.hpp"
#include "core/op/schema.hpp"
#include "core/output/masker.hpp"
#include "core/store/secrets.hpp"
#include "opkit/agent.hpp"
#include "surfaces/agent/transcript.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit {
namespace agent {
namespace {

struct CallContext {
  const AgentTools& tools;
  const Catalog& offered;
  const Secrets& withheld;  ///< An op that asks for one of these is denied.
  CallOptions options;
};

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

// Neighbouring calls that only read run side by side; any other runs alone, after those before it.
// `on_result` is called on this thread, in call order. Once it returns false, nothing more starts.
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

Duration time_since(Clock::time_point start) { return std::chrono::round<Duration>(Clock::now() - start); }

// One token for the caller's stop, which may only be polled, and for the deadline.
class RunStop {
 public:
  RunStop(std::stop_token caller, Duration time)
      : caller_(std::move(caller)),
        time_(time),
        watcher_([this](const std::stop_token& over) { watch(over); }) {}

  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }
  [[nodiscard]] bool is_cancelled() const { return caller_.stop_requested(); }
  [[nodiscard]] bool is_due() const { return is_cancelled() || elapsed() >= time_; }
  [[nodiscard]] Duration elapsed() const { return time_since(start_); }

 private:
  void watch(const std::stop_token& over) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    while (!over.stop_requested() && !is_due())
      never.wait_for(lock, over, Duration(20), [] { return false; });
    source_.request_stop();
  }

  std::stop_token caller_;
  Duration time_;
  Clock::time_point start_ = Clock::now();
  std::stop_source source_;
  std::jthread watcher_;
};

std::size_t bytes_of(const ModelTurn& turn) {
  std::size_t bytes = turn.text.size();
  for (const auto& call : turn.calls) bytes += call.name.size() + call.arguments.size();
  return bytes;
}

// So that the token budget also holds where a model counts nothing.
Usage estimate_usage(const Conversation& conversation, const ModelTurn& turn) {
  std::size_t input = conversation.system.size() + conversation.task.size();
  for (const auto& op : conversation.tools.ops)
    input += op.name.size() + op.description.size() + dump_json(input_schema(op)).size();
  for (const auto& exchange : conversation.exchanges) {
    input += bytes_of(exchange.turn);
    for (const auto& result : exchange.results) input += result.brief().size();
  }
  return {.input_tokens = (input + 3) / 4, .output_tokens = (bytes_of(turn) + 3) / 4, .estimated = true};
}

struct Conclusion {
  Ending ending;
  Error error;
};

class Loop {
 public:
  Loop(const Model& model, const AgentTools& tools, std::string task, const AgentOptions& options,
       const std::string& path)
      : model_(&model),
        tools_(&tools),
        options_(&options),
        masker_(without_stand_ins(model.secrets)),
        transcript_(path, masker_, options),
        stop_(options.stop, options.budget.time),
        conversation_{options.system, std::move(task), {.ops = tools.definitions}},
        run_{.id = random_id(), .scripted = model.scripted, .transcript = path} {}

  AgentRun run() {
    transcript_.start(run_.id, *model_, conversation_);
    std::optional<Conclusion> conclusion;
    try {
      while (!conclusion) conclusion = take_turn();
    } catch (const std::exception& fault) {
      conclusion = {Ending::infrastructure, {Outcome::internal, fault.what()}};
    }
    conclude(*conclusion);
    run_.exchanges = std::move(conversation_.exchanges);
    run_.duration = stop_.elapsed();
    transcript_.end(run_);
    if (const auto& fault = transcript_.fault()) conclude({Ending::infrastructure, *fault});
    return std::move(run_);
  }

 private:
  void conclude(const Conclusion& conclusion) {
    run_.ending = conclusion.ending;
    run_.outcome = conclusion.error.outcome;
    run_.message = masker_.mask(conclusion.error.message);
    run_.hint = conclusion.error.hint;
  }

  std::optional<Conclusion> take_turn() {
    if (auto reason = interruption()) return reason;
    if (auto bound = spent_budget()) return bound;
    const Budget& budget = options_->budget;
    const std::size_t number = conversation_.exchanges.size() + 1;
    const std::uint64_t cap = std::min(budget.output_tokens, budget.tokens - run_.usage.total());
    const auto start = Clock::now();
    auto turn = model_->next({conversation_, cap, stop_.token(), [&](const Error& cause, Duration wait) {
                                ++run_.retries;
                                transcript_.retry(number, cause, wait);
                              }});
    if (!turn) return interruption().value_or(Conclusion{Ending::infrastructure, turn.error()});
    take_in(*turn);
    transcript_.turn(number, *turn, time_since(start));
    Exchange& exchange = conversation_.exchanges.emplace_back(Exchange{std::move(*turn)});
    if (auto reason = interruption()) return reason;
    if (auto last = conclusion_of(exchange.turn, cap)) return last;
    // No model would see the results, so the calls must not change anything.
    if (auto bound = spent_budget()) return bound;
    answer_calls(number, exchange);
    return std::nullopt;
  }

  void take_in(ModelTurn& turn) {
    turn.text = masker_.mask(turn.text);
    for (auto& call : turn.calls) {
      call.name = masker_.mask(call.name);
      call.arguments = masker_.mask(call.arguments);
      for (auto count = ids_.size() + 1; call.id.empty() || !ids_.insert(call.id).second; ++count)
        call.id = fmt::format("call_{}", count);
    }
    if (turn.usage.total() == 0) turn.usage = estimate_usage(conversation_, turn);
    run_.usage.input_tokens += turn.usage.input_tokens;
    run_.usage.output_tokens += turn.usage.output_tokens;
    run_.usage.cached_tokens += turn.usage.cached_tokens;
    run_.usage.estimated |= turn.usage.estimated;
  }

  std::optional<Conclusion> conclusion_of(const ModelTurn& turn, std::uint64_t cap) {
    const std::string unrun = turn.calls.empty() ? "" : ", so none of its calls was run";
    if (turn.end == TurnEnd::truncated) {
      if (cap < options_->budget.output_tokens) return out_of_tokens();
      return Conclusion{Ending::token_limit,
                        {Outcome::failed, "the turn was cut off by the token limit" + unrun,
                         "raise --max-output-tokens, or the context size of the server"}};
    }
    if (turn.end == TurnEnd::refused)
      return Conclusion{Ending::refused, {Outcome::failed, "the model declined to finish its turn" + unrun}};
    if (turn.end == TurnEnd::paused || !turn.calls.empty()) return std::nullopt;
    if (trim(turn.text).empty())
      return Conclusion{Ending::refused, {Outcome::failed, "the model gave no answer"}};
    run_.answer = turn.text;
    if (run_.usage.total() > options_->budget.tokens) return out_of_tokens();
    return Conclusion{Ending::answered, {Outcome::ok}};
  }

  void answer_calls(std::size_t number, Exchange& exchange) {
    if (exchange.turn.end != TurnEnd::complete) return;
    const CallContext context{
        *tools_,
        conversation_.tools,
        model_->secrets,
        {.stop = stop_.token(), .masked = without_stand_ins(model_->secrets), .approve = options_->approve}};
    run_calls(exchange.turn.calls, context, [&](const ToolCall& call, CallResult result) {
      mask_result(result);
      ++run_.calls;
      if (!result.ok()) ++run_.failed_calls;
      transcript_.result(number, call, result);
      exchange.results.push_back(std::move(result));
      return !interruption();
    });
  }

  // An op may come upon the key in a file.
  void mask_result(CallResult& result) const {
    for (auto* text : {&result.stdout_text, &result.stderr_text, &result.message, &result.hint})
      *text = masker_.mask(*text);
    for (auto& note : result.notes) note = masker_.mask(note);
    if (result.data) masker_.mask_strings(*result.data);
    masker_.mask_strings(result.details);
  }

  [[nodiscard]] std::optional<Conclusion> interruption() const {
    if (const auto& fault = transcript_.fault()) return Conclusion{Ending::infrastructure, *fault};
    if (!stop_.is_due()) return std::nullopt;
    if (stop_.is_cancelled())
      return Conclusion{Ending::cancelled, {Outcome::cancelled, "the run was cancelled"}};
    return Conclusion{
        Ending::time_limit,
        {Outcome::timeout, "no answer within " + format_duration(options_->budget.time), "raise --timeout"}};
  }

  [[nodiscard]] std::optional<Conclusion> spent_budget() const {
    const Budget& budget = options_->budget;
    if (run_.usage.total() >= budget.tokens) return out_of_tokens();
    if (conversation_.exchanges.size() < budget.turns) return std::nullopt;
    return Conclusion{
        Ending::turn_limit,
        {Outcome::failed, "no answer within " + counted(budget.turns, "turn"), "raise --max-turns"}};
  }

  [[nodiscard]] Conclusion out_of_tokens() const {
    return {
        Ending::token_limit,
        {Outcome::failed, fmt::format("the budget of {} is spent", counted(options_->budget.tokens, "token")),
         "raise --max-tokens"}};
  }

  const Model* model_;
  const AgentTools* tools_;
  const AgentOptions* options_;
  Masker masker_;
  Transcript transcript_;
  RunStop stop_;
  Conversation conversation_;
  AgentRun run_;
  std::set<std::string> ids_;
};

AgentRun not_started(const Model& model, const Error& error) {
  return {.ending = Ending::infrastructure,
          .outcome = error.outcome,
          .message = error.message,
          .hint = error.hint,
          .scripted = model.scripted};
}

}  // namespace
}  // namespace agent

Model scripted_model(std::string name, std::function<ModelTurn(const Conversation&)> script) {
  return {.name = std::move(name),
          .next = [script = std::move(script)](const TurnRequest& request) -> Result<ModelTurn> {
            return script(request.conversation);
          }};
}

AgentRun run_agent(const Model& model, const AgentTools& tools, std::string task,
                   const AgentOptions& options) {
  const auto path = options.transcript.empty() ? locate_context(".").and_then(agent::new_transcript_path)
                                               : Result<std::string>(options.transcript);
  if (!path) return agent::not_started(model, path.error());
  return agent::Loop(model, tools, std::move(task), options, *path).run();
}

AgentRun run_agent(const Model& model, const Toolbox& toolbox, std::string task, AgentOptions options) {
  const auto tools = agent_tools(toolbox);
  if (!tools) return agent::not_started(model, tools.error());
  if (options.transcript.empty()) {
    const auto path = agent::new_transcript_path(context_of(toolbox));
    if (!path) return agent::not_started(model, path.error());
    options.transcript = *path;
  }
  return run_agent(model, *tools, std::move(task), options);
}

}  // namespace opkit
