#include <algorithm>
#include <unordered_set>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "features/trace/reading.hpp"

namespace opkit::trace {
namespace {

Tokens claude_tokens(Value usage) {
  const std::uint64_t cached = usage["cache_read_input_tokens"].count();
  return {usage["input_tokens"].count() + usage["cache_creation_input_tokens"].count() + cached,
          usage["output_tokens"].count(), cached};
}

Tokens larger_of(const Tokens& one, const Tokens& other) {
  return {std::max(one.input, other.input), std::max(one.output, other.output),
          std::max(one.cached, other.cached)};
}

// The host's own notice is a line at the start or the end. Programs speak of timeouts too.
bool has_timeout_notice(std::string_view text) {
  text = trim(text);
  const std::string_view last = text.substr(text.rfind('\n') + 1);
  return text.starts_with("Command timed out") || last.starts_with("Command timed out") ||
         text.starts_with("MCP error -32001");
}

// The user said no at the prompt or interrupted the call, or their settings did not allow it.
bool is_refusal_notice(std::string_view text) {
  if (text.starts_with("<tool_use_error>")) take_until(text, '>');
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{
          "The user doesn't want to ", "[Request interrupted by user", "Permission to use ",
          "Permission for this ", "Claude requested permissions to ", "This command requires approval"},
      [&](std::string_view notice) { return text.starts_with(notice); });
}

// The size of an output that the host saved to a file and replaced with a notice; else 0.
std::uint64_t withheld_bytes(std::string_view text) {
  if (const auto characters = number_after(text, "Error: result ("))
    return static_cast<std::uint64_t>(std::max<std::int64_t>(0, *characters));
  constexpr std::string_view notice = "<persisted-output>\nOutput too large (";
  if (!text.starts_with(notice)) return 0;
  text.remove_prefix(notice.size());
  const auto unit = text.find_first_not_of("0123456789.");
  const double amount = parse_number<double>(text.substr(0, unit)).value_or(0);
  if (unit == std::string_view::npos || amount > static_cast<double>(gib)) return 0;
  return static_cast<std::uint64_t>(amount * static_cast<double>(text[unit] == 'M' ? mib : kib));
}

void read_claude_result(Value block, Value sidecar, Reading& reading) {
  Call call = reading.release(block["tool_use_id"].text());
  if (call.name.empty()) call.identity = identity_of(block["tool_use_id"]);
  call.error = block["is_error"].is_true();
  Output output = output_of(block["content"]);
  if (const auto code = number_after(output.text, "Exit code "); code && call.error) {
    call.exit_code = static_cast<int>(*code);
    take_until(output.text, '\n');
  }
  call.declined = call.error && !call.exit_code && is_refusal_notice(output.text);
  call.timed_out = (call.error && has_timeout_notice(output.text)) || sidecar["timedOutAfterMs"];
  const bool exited_zero = !call.error && !call.timed_out && !sidecar["returnCodeInterpretation"] &&
                           !sidecar["backgroundTaskId"] && !sidecar["interrupted"].is_true();
  if (!call.command.empty() && exited_zero) call.exit_code = 0;
  set_output(call, output);
  const std::uint64_t persisted = sidecar["persistedOutputSize"].count();
  call.output_bytes = std::max(call.output_bytes, persisted > 0 ? persisted : withheld_bytes(output.text));
  reading.answer(call);
}

class ClaudeCodeReader final : public FormatReader {
 public:
  void read(Value record, Reading& reading) override {
    const std::string_view type = record["type"].text();
    if (type == "assistant") assistant(record, reading);
    if (type == "user") user(record, reading);
    if (type == "result") result(record, reading);
    if (type == "system" && record["subtype"].text() == "init") {
      close_run(reading);
      reading.run().model = record["model"].text();
    }
  }

 private:
  void assistant(Value record, Reading& reading) {
    const Value message = record["message"];
    Run& run = reading.run();
    if (run.model.empty()) run.model = message["model"].text();
    // Each block of a message has a line of its own, with the message's usage so far.
    const Identity identity = identity_of(message["id"]);
    reading.count_tokens(identity, claude_tokens(message["usage"]));
    if (messages_.size() < most_messages) messages_.insert(identity);
    const bool of_subagent = record["parent_tool_use_id"] || record["isSidechain"].is_true();
    for (const Value block : message["content"]) {
      const std::string_view type = block["type"].text();
      if (type == "text" && !of_subagent) run.answer = block["text"].text();
      if (type != "tool_use" || reading.held(block["id"].text()) != nullptr) continue;
      const std::string_view name = block["name"].text();
      const Value input = block["input"];
      Call call = reading.new_call(name, input, name == "Bash" ? input["command"].text() : "");
      // Local servers number their calls afresh in each message.
      call.identity = identity_from({identity_of(block["id"]), identity, call.fingerprint});
      reading.hold(block["id"].text(), std::move(call));
    }
  }

  static void user(Value record, Reading& reading) {
    const Value content = record["message"]["content"];
    const Value sidecar = record["toolUseResult"] ? record["toolUseResult"] : record["tool_use_result"];
    if (reading.run().task.empty() && !record["isMeta"].is_true() && !record["parent_tool_use_id"])
      reading.run().task = output_of(content).text;
    for (const Value block : content) {
      if (block["type"].text() == "tool_result") read_claude_result(block, sidecar, reading);
    }
  }

  void result(Value record, Reading& reading) {
    Run& run = reading.run();
    run.ended = true;
    if (record["result"]) run.answer = record["result"].text();
    run.infrastructure = record["is_error"].is_true() && !record["subtype"].text().starts_with("error_max");
    // A streamed message is logged before its output has been counted; the closing line has the sum.
    Tokens counted;
    for (const Identity message : messages_) counted += reading.settle_tokens(message);
    counted = larger_of(counted, run.tokens);
    const Tokens sum = larger_of(counted, claude_tokens(record["usage"]));
    run.tokens += {sum.input - counted.input, sum.output - counted.output, sum.cached - counted.cached};
    run.cost_usd = record["total_cost_usd"].real();
    if (const auto time = record["duration_ms"].integer()) run.duration = std::chrono::milliseconds(*time);
    close_run(reading);
  }

  void close_run(Reading& reading) {
    reading.close_run();
    messages_.clear();
  }

  static constexpr std::size_t most_messages = 65'536;
  std::unordered_set<Identity> messages_;  // Of the open run.
};

}  // namespace

std::unique_ptr<FormatReader> claude_code_reader() { return std::make_unique<ClaudeCodeReader>(); }

}  // namespace opkit::trace
