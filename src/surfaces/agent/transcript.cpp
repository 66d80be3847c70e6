#include "surfaces/agent/transcript.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit {
namespace {

constexpr int transcript_version = 1;

Json usage_json(const Usage& usage) {
  return {{"input_tokens", usage.input_tokens},
          {"output_tokens", usage.output_tokens},
          {"cached_tokens", usage.cached_tokens},
          {"estimated", usage.estimated}};
}

std::string_view turn_end_name(TurnEnd end) {
  switch (end) {
    case TurnEnd::complete: return "complete";
    case TurnEnd::paused: return "paused";
    case TurnEnd::truncated: return "truncated";
    case TurnEnd::refused: return "refused";
  }
  return {};
}

// The line around them adds levels, and must still be read by parse_json.
Json recorded_arguments(const std::string& text) {
  const bool fits = trim(text).empty() || parse_json("[[[" + text + "]]]").has_value();
  return fits ? agent::parse_arguments(text).value_or(Json(text)) : Json(text);
}

std::string one_short_line(std::string_view text) {
  constexpr std::size_t longest = 200;
  text = trim(text);
  std::string line(utf8_head(text, longest));
  std::ranges::replace_if(line, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
  return line.size() < text.size() ? line + "..." : line;
}

std::string describe_turn(const Json& turn) {
  const std::string lead = fmt::format("turn {}: ", agent::count_member(turn, "turn"));
  const Json& calls = member(turn, "calls");
  const bool is_answer = calls.empty() && text_member(turn, "end") == "complete";
  const std::string words = one_short_line(text_member(turn, "text"));
  std::string text = is_answer || words.empty() ? "" : lead + words + '\n';
  for (const auto& call : calls)
    text +=
        lead + one_short_line(text_member(call, "name") + ' ' + dump_json(member(call, "arguments"))) + '\n';
  return text;
}

std::string describe_result(const Json& result) {
  const std::string_view text = text_member(result, "text");
  return fmt::format("  {}: {}\n", one_short_line(text_member(result, "name")),
                     one_short_line(text.substr(0, text.find('\n'))));
}

std::string describe_end(const Json& end) {
  const Json& usage = member(end, "usage");
  const auto tokens =
      agent::count_member(usage, "input_tokens") + agent::count_member(usage, "output_tokens");
  return fmt::format("{}, {}, {}{}; transcript: {}\n", counted(agent::count_member(end, "turns"), "turn"),
                     counted(agent::count_member(end, "calls"), "call"),
                     member(usage, "estimated") == true ? "about " : "", counted(tokens, "token"),
                     text_member(end, "transcript"));
}

std::string describe_line(const Json& line) {
  const std::string& type = text_member(line, "type");
  if (type == "start") {
    return fmt::format(
        "model: {} ({})\n", text_member(line, "model"),
        member(line, "scripted") == true ? "scripted: no real model runs" : text_member(line, "api"));
  }
  if (type == "retry") {
    return fmt::format("asking again in {} ms: {}\n", agent::count_member(line, "wait_ms"),
                       text_member(line, "message"));
  }
  if (type == "turn") return describe_turn(line);
  if (type == "result") return describe_result(line);
  return type == "end" ? describe_end(line) : "";
}

}  // namespace

std::string_view ending_name(Ending ending) {
  switch (ending) {
    case Ending::answered: return "answered";
    case Ending::turn_limit: return "turn_limit";
    case Ending::token_limit: return "token_limit";
    case Ending::time_limit: return "time_limit";
    case Ending::refused: return "refused";
    case Ending::cancelled: return "cancelled";
    case Ending::infrastructure: return "infrastructure";
  }
  return {};
}

Json AgentRun::to_json() const {
  return {{"id", id},
          {"ending", ending_name(ending)},
          {"outcome", traits(outcome).name},
          {"answer", answer},
          {"message", message},
          {"scripted", scripted},
          {"turns", exchanges.size()},
          {"calls", calls},
          {"failed_calls", failed_calls},
          {"retries", retries},
          {"usage", usage_json(usage)},
          {"duration_ms", duration.count()},
          {"transcript", transcript}};
}

namespace agent {

Result<std::string> new_transcript_path(const Context& context) {
  const std::string folder = context.workspace_state + "/transcripts";
  return require_state(context).and_then([&] { return make_folders(folder); }).map([&] {
    const std::string day = format_time(std::chrono::system_clock::now()).substr(0, 10);
    return fmt::format("{}/{}-{}.jsonl", folder, day, random_id());
  });
}

Transcript::Transcript(const std::string& path, const Masker& masker, const AgentOptions& options)
    : path_(path),
      masker_(&masker),
      options_(&options),
      file_(Fd::open(path, O_WRONLY | O_CREAT | O_APPEND)) {
  if (!file_) note_fault();
  // The lock keeps the clean-up away while the run lasts.
  if (file_) flock(file_.get(), LOCK_SH | LOCK_NB);
}

void Transcript::start(const std::string& id, const Model& model, const Conversation& conversation) {
  const Budget& budget = options_->budget;
  write("start", {{"format", "opkit-transcript"},
                  {"v", transcript_version},
                  {"id", id},
                  {"model", model.name},
                  {"api", model.api},
                  {"scripted", model.scripted},
                  {"system", conversation.system},
                  {"task", conversation.task},
                  {"tools", names_of(conversation.tools.ops)},
                  {"budget",
                   {{"turns", budget.turns},
                    {"tokens", budget.tokens},
                    {"output_tokens", budget.output_tokens},
                    {"time_ms", budget.time.count()}}},
                  {"labels", options_->labels}});
}

void Transcript::turn(std::size_t number, const ModelTurn& turn, Duration duration) {
  Json calls = Json::array();
  for (const auto& call : turn.calls)
    calls.push_back(
        {{"id", call.id}, {"name", call.name}, {"arguments", recorded_arguments(call.arguments)}});
  write("turn", {{"turn", number},
                 {"text", turn.text},
                 {"calls", std::move(calls)},
                 {"end", turn_end_name(turn.end)},
                 {"usage", usage_json(turn.usage)},
                 {"duration_ms", duration.count()}});
}

void Transcript::result(std::size_t number, const ToolCall& call, const CallResult& result) {
  write("result", {{"turn", number},
                   {"call_id", call.id},
                   {"name", call.name},
                   {"ok", result.ok()},
                   {"outcome", traits(result.outcome).name},
                   {"text", result.brief()},
                   {"id", result.id},
                   {"exit_code", result.exit_code ? Json(*result.exit_code) : Json()},
                   {"stdout_bytes", result.stdout_bytes},
                   {"stderr_bytes", result.stderr_bytes},
                   {"truncated", result.truncated},
                   {"duration_ms", result.duration.count()}});
}

void Transcript::retry(std::size_t number, const Error& cause, Duration wait) {
  write("retry", {{"turn", number}, {"message", cause.message}, {"wait_ms", wait.count()}});
}

void Transcript::end(const AgentRun& run) { write("end", run.to_json()); }

void Transcript::write(std::string_view type, const Json& fields) {
  if (fault_) return;
  Json line{{"type", type}, {"time", format_time(std::chrono::system_clock::now())}};
  line.update(fields);
  masker_->mask_strings(line);
  if (!write_all(file_.get(), dump_json(line) + '\n')) note_fault();
  if (options_->on_event) options_->on_event(line);
}

void Transcript::note_fault() {
  const int cause = errno;
  fault_ = {Outcome::unavailable,
            fmt::format("cannot write the transcript {}: {}", path_, error_text(cause))};
}

}  // namespace agent

std::string describe_event(const Json& line) { return printable(describe_line(line)); }

}  // namespace opkit
