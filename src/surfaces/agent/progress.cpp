#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit {
namespace {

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

std::string describe_event(const Json& line) { return printable(describe_line(line)); }

}  // namespace opkit
