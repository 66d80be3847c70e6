#include "features/evidence/check.hpp"

#include <unistd.h>

#include "features/evidence/evidence.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"

namespace opkit::cli {
namespace {

Result<Report> run_gates(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  auto options = call_options(line);
  if (!options) return fail(options.error());
  options->on_output = nullptr;
  if (!line.has("--yes")) options->approve = nullptr;  // Gates run side by side, so none can ask.
  CheckRequest request{line.operands, line.value("--against"), line.values("--keep")};
  if (isatty(STDERR_FILENO) != 0 && !line.has("--json"))
    request.progress = [](const std::string& step) { say("... " + step + '\n'); };
  return invocation.toolbox()
      .and_then([&](const Toolbox& toolbox) { return check(toolbox, request, *options); })
      .map([](CheckReport report) { return Report{std::move(report.result), std::move(report.text)}; });
}

Result<Report> show_evidence(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  auto report = refuse_both(line, "--json", "--markdown")
                    .and_then([&] { return invocation.toolbox(); })
                    .and_then([&](const Toolbox& toolbox) { return evidence(toolbox, line.value("--rev")); });
  if (!report) return fail(report.error());
  if (!line.has("--markdown")) return Report{std::move(report->result), std::move(report->text)};
  // The note is wanted whatever the outcome: it says what was not run.
  print(Stream::out, evidence_markdown(report->result.data.value_or(Json())));
  return Report{std::move(report->result)};
}

}  // namespace

Command check_command() {
  return {
      .details =
          "Runs the ops marked 'check = true' side by side, and stores evidence about the tree's content.\n"
          "Exits with 0, or the outcome of the first gate in declared order that did not pass.",
      .positionals =
          {{.name = "OP", .help = "Only these gates, and what they need", .optional = true, .repeats = true}},
      .flags = {{"--against", "REV", "Pass only if a gate fails at this revision and all pass now"},
                {"--keep", "PATH", "Carry this file or folder, such as a new test, over to that revision",
                 true},
                {"--dry-run", "", "Show each gate's command and run nothing"},
                yes_flag()},
      .examples = {"opkit check", "opkit check test --against main --keep tests"},
      .handler = run_gates};
}

Command evidence_command() {
  return {
      .details =
          "Runs no gate. Exits with 0 where every gate has passed on this very content, else with the first\n"
          "other gate's outcome: its own, stale (12) or not_found (3) for one that never ran.",
      .flags = {{"--rev", "REV", "Ask about a commit in place of the working tree"},
                {"--markdown", "", "Write a note for a pull request"}},
      .examples = {"opkit evidence", "opkit evidence --rev HEAD --markdown"},
      .handler = show_evidence};
}

}  // namespace opkit::cli
