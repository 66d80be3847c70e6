#include "surfaces/cli/stand_in.hpp"

#include "call/pipeline.hpp"
#include "call/toolbox.hpp"
#include "features/shell/stand_in_client.hpp"
#include "features/shell/stand_ins.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/inside.hpp"

namespace opkit::cli {
namespace {

Result<Report> stand_in(Invocation& invocation, bool only_asks) {
  if (auto entered = enter_guests_folder(invocation); !entered) return fail(entered.error());
  const Toolbox toolbox = *invocation.toolbox();
  const Context& context = context_of(toolbox);
  const auto folder = invocation.line.guest->is_elsewhere ? std::nullopt : std::optional(context.start);
  const auto found = shell::find_stand_in(toolbox, invocation.line.operands, folder);
  if (only_asks) {
    print(Stream::out, found.remark);
    return Report{.done = found.op ? shell::op_stands_in : shell::real_program_runs};
  }
  if (!found.op) return fail(Outcome::denied, "no op stands for this command any more", found.remark);
  auto options = call_options(invocation.line);
  if (!options) return fail(options.error());
  options->pass_stdin = true;
  Request request{found.op, found.arguments};
  request.cwd = context.start;
  return Report{.result = call_op(context, request, *options)};
}

}  // namespace

std::optional<int> attend_stand_in(Invocation& invocation, std::string_view name) {
  if (name != shell::stand_in_question && name != shell::stand_in_call) return std::nullopt;
  invocation.command.exit_style = ExitStyle::wrapper;
  return conclude(invocation, [&](Invocation& /*same*/) {
    return stand_in(invocation, name == shell::stand_in_question);
  });
}

}  // namespace opkit::cli
