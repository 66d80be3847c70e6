#include "core/base/columns.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"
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
  if (count("declined") > 0)
    text += counted(count("declined"), "call") + " declined, and not counted as errors\n";
  if (count("recurring_calls") > 0)
    text +=
        counted(count("recurring_calls"), "call") + " recorded again in copied history, and counted once\n";
  if (count("broken_lines") > 0) text += counted(count("broken_lines"), "broken line") + " skipped\n";
  if (count("calls_without_result") > 0)
    text += counted(count("calls_without_result"), "call") + " without a result\n";
  if (count("results_without_call") > 0) {
    text += fmt::format("{} without a call, with {}\n", counted(count("results_without_call"), "result"),
                        counted(count("errors_without_call"), "error"));
  }
  constexpr std::size_t most_named = 5;
  Strings unknown;
  for (const auto& file : data["unknown_files"]) unknown.push_back(in_quotes(file.get<std::string>()));
  if (!unknown.empty()) text += fmt::format("unknown format, skipped: {}\n", list_some(unknown, most_named));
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
  Rows rows{{"at", fmt::format("{}:{}", text_member(example, "file"), trace_count(example, "line"))},
            {"call", text_member(example, "call")},
            {"gave", fmt::format("{}{}{}{}", code.is_null() ? "" : fmt::format("exit {}, ", dump_json(code)),
                                 counted(trace_count(example, "output_bytes"), "byte"),
                                 output.empty() ? "" : ": ", output)}};
  if (example.contains("hidden_by"))
    rows.push_back({"why", fmt::format("`{}` hid the exit code", text_member(example, "hidden_by"))});
  return fmt::format("\n{}: {}, {}\n", title, text_member(finding, "command"),
                     counted(trace_count(finding, "count"), "time")) +
         columns(std::move(rows), "  ");
}

std::string trace_findings(const Json& data) {
  if (data["findings"].empty()) return "\nNo findings.\n";
  std::string text;
  for (const auto& [name, title, advice] : trace::kind_words) {
    std::uint64_t unlisted = trace_count(data["finding_counts"], name);
    for (const auto& finding : data["findings"]) {
      if (text_member(finding, "kind") != name) continue;
      text += trace_finding(finding, title);
      unlisted -= trace_count(finding, "count");
    }
    if (unlisted > 0) text += fmt::format("\n{}: other commands, {}\n", title, counted(unlisted, "time"));
    if (trace_count(data["finding_counts"], name) > 0) text += fmt::format("\nfix: {}\n", advice);
  }
  return text;
}

Result<Strings> transcripts_named(const Strings& paths) {
  Strings files;
  for (const auto& path : paths) {
    const auto named = is_folder(path) ? trace::transcripts_below(path) : Strings{path};
    if (!named) return fail(named.error());
    files.insert(files.end(), named->begin(), named->end());
  }
  if (!files.empty()) return files;
  return fail(Outcome::invalid, "there is no .jsonl file below " + in_quotes(paths.front()),
              "Claude Code keeps its transcripts in ~/.claude/projects, and Codex in ~/.codex/sessions");
}

Result<Report> trace_files(Invocation& invocation) {
  const auto named = transcripts_named(invocation.line.operands);
  if (!named) return fail(named.error());
  const Strings& files = *named;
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
  std::string text = trace_summary(data) + trace_findings(data) + trace_commands(data["commands"]);
  return Report::of(std::move(data), std::move(text));
}

}  // namespace

Command trace_command() {
  return {
      .details =
          "Counts calls, errors and tokens. Finds test runs that failed and exited 0, benign results logged\n"
          "as errors, hangs and floods. Only reads the given files.",
      .positionals = {{.name = "PATH",
                       .help = "A transcript of opkit, Claude Code or Codex, or a folder of them",
                       .repeats = true}},
      .examples = {"opkit trace run.jsonl", "opkit trace ~/.claude/projects --json"},
      .handler = trace_files};
}

}  // namespace opkit::cli
