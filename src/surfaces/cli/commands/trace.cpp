#include "core/base/columns.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "features/trace/analysis.hpp"
#include "surfaces/cli/commands/commands.hpp"

namespace opkit::cli {
namespace {

std::uint64_t trace_count(const Json& object, std::string_view key) {
  return member(object, key).get<std::uint64_t>();
}

std::string trace_summary(const Json& data) {
  const auto count = [&](std::string_view key) { return trace_count(data, key); };
  Strings formats;
  for (const auto& entry : data["formats"].items())
    formats.push_back(dump_json(entry.value()) + ' ' + entry.key());
  std::string text = fmt::format("Trace analysis of {} ({}): {}", counted(count("files"), "file"),
                                 join(formats, ", "), counted(count("runs"), "run"));
  if (count("scripted_runs") > 0) text += fmt::format(", {} scripted", count("scripted_runs"));
  const Json& tokens = data["tokens"];
  text += fmt::format("\n{}, {}, {}\ntokens{}: {} in ({} cached), {} out\n", counted(count("calls"), "call"),
                      counted(count("errors"), "error"), counted(count("repeats"), "repeat"),
                      tokens["estimated"].get<bool>() ? ", estimated" : "", trace_count(tokens, "input"),
                      trace_count(tokens, "cached"), trace_count(tokens, "output"));
  if (count("broken_lines") > 0) text += counted(count("broken_lines"), "broken line") + " skipped\n";
  if (count("calls_without_result") > 0)
    text += counted(count("calls_without_result"), "call") + " without a result\n";
  if (count("results_without_call") > 0) {
    text += fmt::format("{} without a call, with {}\n", counted(count("results_without_call"), "result"),
                        counted(count("errors_without_call"), "error"));
  }
  for (const auto& file : data["unknown_files"])
    text += fmt::format("unknown format, skipped: {}\n", in_quotes(file.get<std::string>()));
  return text;
}

std::string trace_commands(const Json& commands) {
  if (commands.empty()) return {};
  Rows rows{{"command", "calls", "failures", "repeats", "output bytes", "largest"}};
  for (const auto& command : commands) {
    Strings& row = rows.emplace_back();
    for (const auto& cell : command) row.push_back(in_words(cell));
  }
  return '\n' + columns(std::move(rows));
}

std::string trace_finding(const Json& finding, std::string_view title) {
  const Json& example = finding["example"];
  const Json& code = example["exit_code"];
  const std::string& output = text_member(example, "output");
  std::string text =
      fmt::format("\n{}: {}, {}\n", title, text_member(finding, "command"),
                  counted(trace_count(finding, "count"), "time")) +
      columns(
          {{"at", fmt::format("{}:{}", text_member(example, "file"), trace_count(example, "line"))},
           {"call", text_member(example, "call")},
           {"gave", fmt::format("{}{}{}{}", code.is_null() ? "" : fmt::format("exit {}, ", dump_json(code)),
                                counted(trace_count(example, "output_bytes"), "byte"),
                                output.empty() ? "" : ": ", output)}},
          "  ") +
      '\n';
  for (const auto line : split(text_member(finding, "op"), '\n')) text += fmt::format("  {}\n", line);
  return text;
}

std::string trace_findings(const Json& data) {
  if (data["findings"].empty()) return "\nNo findings.\n";
  std::string text;
  for (const auto& [name, title] : trace::kind_words) {
    std::uint64_t unlisted = trace_count(data["finding_counts"], name);
    for (const auto& finding : data["findings"]) {
      if (text_member(finding, "kind") != name) continue;
      text += trace_finding(finding, title);
      unlisted -= trace_count(finding, "count");
    }
    if (unlisted > 0) text += fmt::format("\n{}: other commands, {}\n", title, counted(unlisted, "time"));
  }
  return text + "\nRead an op before you add it to opkit.toml, and give it the grants that it needs.\n";
}

Result<Report> trace_files(Invocation& invocation) {
  const Strings& files = invocation.line.operands;
  trace::Analysis analysis;
  for (const auto& file : files) {
    if (const auto added = analysis.add_file(file); !added) return fail(added.error());
  }
  if (!analysis.has_transcripts()) {
    return fail(Outcome::invalid,
                fmt::format("unknown format: {}{}", in_quotes(files.front()),
                            files.size() > 1 ? " and " + counted(files.size() - 1, "other file") : ""),
                "give JSON Lines transcripts of opkit, Claude Code or Codex, not compressed");
  }
  Json data = analysis.to_json();
  std::string text = trace_summary(data) + trace_commands(data["commands"]) + trace_findings(data);
  return Report::of(std::move(data), std::move(text));
}

}  // namespace

Command trace_command() {
  return {
      .details =
          "Counts calls, errors and tokens, and finds benign results logged as errors, hangs, floods and\n"
          "exit codes hidden by a pipe, each with an op that would mend it. Only reads the given files.",
      .positionals = {{.name = "FILE",
                       .help = "A transcript of opkit, Claude Code or Codex",
                       .repeats = true}},
      .examples = {"opkit trace run.jsonl", "opkit trace ~/.claude/projects/*/*.jsonl --json"},
      .handler = trace_files};
}

}  // namespace opkit::cli
