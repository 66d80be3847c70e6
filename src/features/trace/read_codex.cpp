#include <algorithm>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "features/trace/reading.hpp"
#include "features/trace/shell.hpp"

namespace opkit::trace {
namespace {

Tokens codex_tokens(Value usage) {
  return {usage["input_tokens"].count(), usage["output_tokens"].count(),
          usage["cached_input_tokens"].count()};
}

// A command is a shell line or an argv array, and mostly `bash -lc SCRIPT`.
std::string codex_script(Value command) {
  Strings words;
  for (const Value word : command) words.emplace_back(word.text());
  return inner_script(words.empty() ? std::string(command.text()) : shell_words(words));
}

void judge_exit(Call& call, std::optional<int> code) {
  if (code) call.exit_code = code;
  call.error = call.error || call.exit_code.value_or(0) != 0;
  call.timed_out = call.timed_out || call.exit_code == timeout_exit_code;
}

// In place of an output, where the user said no or interrupted the call.
void judge_refusal(Call& call) {
  constexpr std::size_t longest_notice = kib;
  const std::string_view text = trim(call.text);
  const bool quoted = text.starts_with("exec_command failed") && contains(text, "rejected by user");
  const bool said = is_one_of(text.substr(text.rfind('\n') + 1),
                              {"exec command rejected by user", "patch rejected by user", "aborted by user",
                               "user rejected MCP tool call", "user cancelled MCP tool call"}) ||
                    text.starts_with("aborted by user after ");
  if (!call.exit_code && text.size() < longest_notice && (quoted || said)) call.error = call.declined = true;
}

void read_execution(Value item, Call& call) {
  set_output(call, output_of(item["aggregated_output"]));
  call.declined = item["status"].text() == "declined";
  call.error = item["status"].text() == "failed" || call.declined;
  judge_exit(call, item["exit_code"].integer());
}

class CodexExecReader final : public FormatReader {
 public:
  void read(Value record, Reading& reading) override {
    const std::string_view type = record["type"].text();
    if (type == "thread.started") {
      reading.close_run();
      so_far_ = identity_of(record["thread_id"]);
    }
    so_far_ = identity_from({so_far_, record.hash()});
    if (type == "item.started" || type == "item.completed")
      item(record["item"], type == "item.completed", reading);
    if (type == "turn.completed" || type == "turn.failed") {
      Run& run = reading.run();
      run.ended = true;
      run.infrastructure = type == "turn.failed";
      reading.count_tokens(so_far_, codex_tokens(record["usage"]));
      reading.close_run();
    }
  }

 private:
  static std::optional<Call> call_in(Value item, const Reading& reading) {
    const std::string_view type = item["type"].text();
    if (type == "command_execution")
      return reading.new_call("shell", item["command"], codex_script(item["command"]));
    if (type == "file_change") return reading.new_call("apply_patch", item["changes"]);
    if (type == "web_search") return reading.new_call(type, item["query"]);
    if (type != "mcp_tool_call") return std::nullopt;
    return reading.new_call(fmt::format("mcp__{}__{}", item["server"].text(), item["tool"].text()),
                            item["arguments"]);
  }

  void item(Value item, bool completed, Reading& reading) const {
    if (item["type"].text() == "agent_message") reading.run().answer = item["text"].text();
    auto call = call_in(item, reading);
    if (!call) return;
    const Call started = reading.release(item["id"].text());
    call->line = started.line;
    call->identity = started.name.empty() ? so_far_ : started.identity;
    if (!completed) {
      reading.hold(item["id"].text(), std::move(*call));
      return;
    }
    read_execution(item, *call);
    if (const Value content = item["result"]["content"]) set_output(*call, output_of(content));
    if (const Value error = item["error"]) {
      set_output(*call, output_of(error["message"]));
      call->error = true;
      call->timed_out = contains(call->text, "timed out awaiting");
      judge_refusal(*call);
    }
    reading.answer(*call);
  }

  // A resumed thread numbers its items afresh, so a record is known by all that came before it.
  Identity so_far_ = 0;
};

// Reads and removes the lines that Codex puts above a command's output.
void take_codex_header(Output& output, Call& call, std::uint64_t& original_bytes) {
  constexpr std::uint64_t bytes_per_token = 4;
  constexpr int longest_header = 8;
  std::string_view rest = output.text;
  if (!rest.starts_with("Exit code: ") && !rest.starts_with("Chunk ID: ") &&
      !rest.starts_with("Wall time: ") && !rest.starts_with("Process exited with code "))
    return;
  for (int count = 0; count < longest_header; ++count) {
    const std::string_view line = take_until(rest, '\n');
    if (line == "Output:") {
      output.text = rest;
      return;
    }
    for (const std::string_view label : {"Exit code: ", "Process exited with code "}) {
      if (const auto code = number_after(line, label)) call.exit_code = static_cast<int>(*code);
    }
    if (const auto tokens = number_after(line, "Original token count: "); tokens && *tokens > 0)
      original_bytes = static_cast<std::uint64_t>(*tokens) * bytes_per_token;
  }
}

class CodexRolloutReader final : public FormatReader {
 public:
  void read(Value record, Reading& reading) override {
    const std::string_view type = record["type"].text();
    const Value payload = record["payload"];
    if (type == "session_meta") {
      reading.close_run();
      totals_ = {};
      turn_ = asked_ = 0;
      answered_.clear();
    }
    if (const Identity turn = identity_of(payload["turn_id"]); turn != 0) turn_ = turn;
    if (type == "turn_context") reading.run().model = payload["model"].text();
    if (type == "response_item") response(payload, reading);
    if (type == "event_msg") event(payload, reading);
  }

 private:
  void response(Value item, Reading& reading) {
    const std::string_view type = item["type"].text();
    const std::string_view id = item["call_id"].text();
    if (type == "message" && item["role"].text() == "assistant")
      reading.run().answer = output_of(item["content"]).text;
    if (id.empty() || was_answered(id)) return;
    const auto hold = [&](Call call) { reading.hold(id, identified(std::move(call), id)); };
    if (type == "function_call") hold(function_call(item, reading));
    if (type == "custom_tool_call") hold(reading.new_call(item["name"].text(), item["input"]));
    if (type == "local_shell_call")
      hold(reading.new_call("shell", item["action"], codex_script(item["action"]["command"])));
    if (type == "function_call_output" || type == "custom_tool_call_output") {
      Call call = reading.release(id);
      if (call.name.empty()) call.identity = hash_of(id);
      read_output(item["output"], call);
      answer(id, call, reading);
    }
  }

  Call identified(Call call, std::string_view id) {
    asked_ = call.identity = id.empty() ? 0 : identity_from({hash_of(id), call.fingerprint});
    return call;
  }

  Call function_call(Value item, const Reading& reading) {
    const std::string_view name = item["name"].text();
    const Value arguments = inner_.parse_copy(item["arguments"].text());
    if (name == "exec_command") return reading.new_call(name, arguments, codex_script(arguments["cmd"]));
    if (name == "shell" || name == "shell_command" || name == "container.exec")
      return reading.new_call(name, arguments, codex_script(arguments["command"]));
    return reading.new_call(name, arguments ? arguments : item["arguments"]);
  }

  void read_output(Value content, Call& call) {
    Output output = output_of(content["content"] ? content["content"] : content);
    std::uint64_t original_bytes = 0;
    const Value wrapped = output.text.starts_with('{') ? inner_.parse_copy(output.text) : Value();
    const auto wrapped_code = wrapped["metadata"]["exit_code"].integer();
    if (wrapped_code) {
      output = output_of(wrapped["output"]);
    } else {
      take_codex_header(output, call, original_bytes);
    }
    set_output(call, output);
    if (contains(output.text, " tokens truncated"))
      call.output_bytes = std::max(call.output_bytes, original_bytes);
    call.error = call.error || content["success"].is(NodeKind::no);
    judge_exit(call, wrapped_code);
    judge_refusal(call);
  }

  void event(Value payload, Reading& reading) {
    const std::string_view type = payload["type"].text();
    Run& run = reading.run();
    if (type == "user_message" && run.task.empty()) run.task = payload["message"].text();
    if (type == "user_message") asked_ = identity_of(payload["message"]);
    if (type == "agent_message") run.answer = payload["message"].text();
    if (type == "task_started" || type == "task_complete") run.ended = type == "task_complete";
    if (const Value info = payload["info"]; info["total_token_usage"]) add_growth(info, reading);
    if (type == "exec_command_end") execution(payload["call_id"].text(), payload, reading);
    if (const Value item = payload["item"]; type == "item_completed" && item["command"])
      execution(item["id"].text(), item, reading);
    Call* call = type == "mcp_tool_call_end" ? reading.held(payload["call_id"].text()) : nullptr;
    if (call != nullptr)
      call->error = payload["result"]["Err"] || payload["result"]["Ok"]["isError"].is_true();
  }

  // Such an event repeats a function call, or is the only record of a command.
  void execution(std::string_view id, Value event, Reading& reading) {
    if (was_answered(id)) return;
    Call call = reading.release(id);
    if (call.name.empty())
      call = identified(reading.new_call("shell", event["command"], codex_script(event["command"])), id);
    read_execution(event, call);
    if (event["aggregated_output"] || call.line == reading.line) {
      answer(id, call, reading);
    } else {
      reading.hold(id, std::move(call));
    }
  }

  // Totals run on through a session, and fall only where they start again. A fork starts with its parent's.
  void add_growth(Value info, Reading& reading) {
    const Tokens now = codex_tokens(info["total_token_usage"]);
    if (now.input < totals_.input || now.output < totals_.output || now.cached < totals_.cached) totals_ = {};
    Tokens growth{now.input - totals_.input, now.output - totals_.output, now.cached - totals_.cached};
    if (totals_.input == 0 && info["last_token_usage"]) growth = codex_tokens(info["last_token_usage"]);
    reading.count_tokens(identity_from({turn_ != 0 ? turn_ : asked_, now.input, now.output, now.cached}),
                         growth);
    totals_ = now;
  }

  [[nodiscard]] bool was_answered(std::string_view id) const {
    return std::ranges::find(answered_, hash_of(id)) != answered_.end();
  }

  void answer(std::string_view id, Call& call, Reading& reading) {
    constexpr std::size_t remembered_calls = 512;
    if (answered_.size() == remembered_calls) answered_.pop_back();
    answered_.push_front(hash_of(id));
    reading.answer(call);
  }

  Record inner_;
  Tokens totals_;
  Identity turn_ = 0;
  Identity asked_ = 0;  // The latest prompt or call, for the versions whose turns have no id.
  std::deque<std::uint64_t> answered_;
};

}  // namespace

std::unique_ptr<FormatReader> codex_exec_reader() { return std::make_unique<CodexExecReader>(); }
std::unique_ptr<FormatReader> codex_rollout_reader() { return std::make_unique<CodexRolloutReader>(); }

}  // namespace opkit::trace
