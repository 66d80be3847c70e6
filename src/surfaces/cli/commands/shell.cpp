#include "features/shell/shell.hpp"

#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"

namespace opkit::cli {
namespace {

Result<Report> run_shell(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  const auto options = call_options(line);
  if (!options) return fail(options.error());
  const auto text = line.value("-c");
  if (!text) return fail(Outcome::invalid, "shell needs -c LINE");
  const shell::Line shell_line{.text = *text, .host = line.value("--host").value_or("")};
  return Report{.result = shell::run_line(*toolbox, shell_line, *options)};
}

}  // namespace

Command shell_command() {
  return {.details = "The line runs in the workspace's shared sandbox, with the standing grants.",
          .flags = {{"-c", "LINE", "The command line to run"},
                    {"--host", "HOST", "The agent host that reads the output"}},
          .examples = {"opkit shell -c 'make test | tail'"},
          .exit_style = ExitStyle::wrapper,
          .records_refusals = true,
          .handler = run_shell};
}

}  // namespace opkit::cli
