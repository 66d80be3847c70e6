#include "features/shell/shell.hpp"

#include "call/toolbox.hpp"
#include "features/shell/arrival.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"

namespace opkit::cli {
namespace {

Result<shell::Arrival> arrival_of(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  const shell::Line given{.text = line.value("-c"),
                          .host = line.value("--host").value_or(""),
                          .shell = line.value("--program").value_or("")};
  if (line.has("--workspace")) return shell::receive(given, line.values("--workspace"));
  return invocation.toolbox().map([&](const Toolbox& toolbox) { return shell::Arrival{toolbox, given, {}}; });
}

Result<Report> run_shell(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  const auto arrival = arrival_of(invocation);
  if (!arrival) return fail(arrival.error());
  if (arrival->refusal)
    return Report{.result =
                      refuse_call(arrival->toolbox, shell::op_name, *arrival->refusal, {.surface = "shell"})};
  const auto options = call_options(line);
  if (!options) return fail(options.error());
  const auto text = line.value("-c");
  if (!text) return fail(Outcome::invalid, "shell needs -c LINE");
  return Report{.result = shell::run_line(arrival->toolbox, arrival->line, *options)};
}

}  // namespace

Command shell_command() {
  return {
      .details = "The line runs in the workspace's shared sandbox, with the standing grants.",
      .flags = {{"-c", "LINE", "The command line to run"},
                {"--host", "HOST", "The agent host that reads the output"},
                {"--workspace", "DIR", "With --host: a workspace that the current folder must lie in", true},
                {"--program", "PATH", "The bash or zsh to run, in place of yours"}},
      .examples = {"opkit shell -c 'make test | tail'"},
      .exit_style = ExitStyle::wrapper,
      .records_refusals = true,
      .handler = run_shell};
}

}  // namespace opkit::cli
