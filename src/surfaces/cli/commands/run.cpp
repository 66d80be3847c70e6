#include "call/execute.hpp"
#include "call/toolbox.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/help.hpp"

namespace opkit::cli {
namespace {

Result<Report> run_op(Invocation& invocation) {
  if (const auto toolbox = invocation.toolbox()) anticipate_call(context_of(*toolbox));
  const auto call = read_op_call(invocation);
  if (!call) return fail(call.error());
  if (call->help) return help_report(*call->help);
  const auto options = call_options(invocation.line);
  if (!options) return fail(options.error());
  return Report{.result = call_op(*invocation.toolbox(), call->op, call->arguments, *options)};
}

Result<Report> exec_program(Invocation& invocation) {
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  const auto command = read_ad_hoc_command(invocation.line, context_of(*toolbox));
  if (!command) return fail(command.error());
  auto options = call_options(invocation.line);
  if (!options) return fail(options.error());
  options->pass_stdin = true;
  options->explain = invocation.line.has("--explain");
  return Report{.result = call_command(*toolbox, *command, *options)};
}

}  // namespace

Command run_command() {
  return {.details = "'opkit run OP --help' shows an op's arguments, examples and outcomes.",
          .positionals = {{.name = "OP", .help = "An op of this workspace; 'opkit list' names them"},
                          {.name = "ARGUMENT",
                           .help = "--NAME VALUE, or a required argument by position",
                           .optional = true,
                           .repeats = true}},
          .flags = Flags{args_flag()} + call_flags() + Flags{yes_flag()},
          .examples = {"opkit run search vegan", "opkit run search --query vegan --brief",
                       R"(echo '{"query":"vegan"}' | opkit run search --args - --json)"},
          .operands = Operands::op,
          .records_refusals = true,
          .handler = run_op};
}

Command exec_command() {
  return {.details =
              "The command may write the workspace and its git repository, and has no network.\n"
              "`opkit undo` takes its changes back. Piped input passes through.\n"
              "Its /tmp, home and loopback are those of the workspace's shared sandbox.\n"
              "`opkit allow` keeps a grant for every call.\n"
              "opkit exits with the command's own code, 128+N for signal N, 124 on a timeout,\n"
              "125 where opkit refused or failed, and 126 or 127 where the command could not start.",
          .positionals = {{.name = "CMD", .help = "A program and its arguments; no shell", .repeats = true}},
          .flags = ad_hoc_flags() + call_flags() +
                   Flags{{"--explain", "", "List the existing paths that it tried and could not see"}},
          .examples = {"opkit exec --brief -- cmake --build build",
                       "opkit exec --read-only --timeout 30s -- git status",
                       "opkit exec --dry-run --write ../dist -- make install"},
          .operands = Operands::program,
          .exit_style = ExitStyle::wrapper,
          .records_refusals = true,
          .handler = exec_program};
}

}  // namespace opkit::cli
