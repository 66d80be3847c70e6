#include "features/builtins/builtin.hpp"

#include <unistd.h>

#include "core/op/arguments.hpp"
#include "core/op/schema.hpp"
#include "core/op/words.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/inside.hpp"

namespace opkit::cli {
namespace {

// Values stay the text that was typed, for `call_builtin` to decode. A wrong one is named by its flag.
Result<Json> builtin_arguments(const Builtin& builtin, const CommandLine& line) {
  Json arguments = Json::object();
  auto operand = line.operands.begin();
  for (const auto& parameter : builtin.parameters) {
    const Argument& argument = parameter.argument;
    Strings words = line.values(flag_name_of(argument));
    while (parameter.positional && operand != line.operands.end() && (argument.list || words.empty()))
      words.push_back(*operand++);
    if (words.empty()) continue;
    arguments[argument.name] = argument.list ? Json(words) : Json(words.front());
    if (!parameter.positional && !checked_value(argument, arguments[argument.name])) {
      return fail(Outcome::invalid, fmt::format("{}: {} is not {}", flag_name_of(argument),
                                                in_quotes(words.front()), argument_in_words(argument)));
    }
  }
  return {std::move(arguments)};
}

Result<Report> run_builtin(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  const auto toolbox = refuse_both(line, "--json", "--brief").and_then([&] { return invocation.toolbox(); });
  if (!toolbox) return fail(toolbox.error());
  const Builtin builtin = invocation.command.builtin->make();
  auto arguments = builtin_arguments(builtin, line);
  if (!arguments) return fail(arguments.error());
  BuiltinCall call{.toolbox = *toolbox,
                   .caller = Caller::owner,
                   .arguments = std::move(*arguments),
                   .settings = {.surface = surface_of(line)}};
  if (line.guest != nullptr) {
    call.caller = Caller::shell;
    call.shell_call = line.guest->call_id;
    call.shell_folder = line.guest->is_elsewhere ? line.guest->folder : context_of(*toolbox).start;
  }
  const bool plain = !line.has("--json") && !line.has("--brief");
  if (plain) call.settings.on_output = print;
  if (builtin.effect == Effect::destructive) call.settings.approve = approval_for(line);
  // One that only reads has nothing to wind up, so a signal may simply end it.
  if (builtin.may_run != nullptr || builtin.effect != Effect::read) call.settings.stop = stop_on_signals();
  if (isatty(STDERR_FILENO) != 0 && !line.has("--json"))
    call.progress = [](const std::string& step) { say("... " + step + '\n'); };
  Report report{.result = call_builtin(builtin, std::move(call))};
  if (plain && builtin.render != nullptr && report.result.data) report.text = builtin.render(report.result);
  return report;
}

}  // namespace

Command builtin_command(const BuiltinRow& row) {
  const Builtin builtin = row.make();
  Command command{
      .details = builtin.details, .examples = builtin.examples, .handler = run_builtin, .builtin = &row};
  for (const auto& parameter : builtin.parameters) {
    const Argument& argument = parameter.argument;
    std::string help = argument.description;
    if (const std::string limits = limits_in_words(argument); !limits.empty())
      help = help.empty() ? limits : fmt::format("{} ({})", help, limits);
    if (parameter.positional) {
      command.positionals.push_back({parameter.value, help, !argument.required(), argument.list});
    } else {
      command.flags.push_back({flag_name_of(argument), parameter.value, help, argument.list});
    }
  }
  if (builtin.effect == Effect::destructive) command.flags.push_back({"--yes", "", "Approve it"});
  command.flags.push_back({"--brief", "", "Print the answer as text for a model"});
  return command;
}

}  // namespace opkit::cli
