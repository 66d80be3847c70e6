#include "call/execute.hpp"
#include "call/toolbox.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/cli/op_arguments.hpp"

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

}  // namespace opkit::cli
