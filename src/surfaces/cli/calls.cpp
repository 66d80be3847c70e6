#include "surfaces/cli/calls.hpp"

#include <unistd.h>

#include "core/base/columns.hpp"
#include "core/base/files.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/cli/op_arguments.hpp"
#include "surfaces/cli/signals.hpp"

namespace opkit::cli {
namespace {

bool ask_about_plan(const CallPlan& plan) {
  say("This op is destructive. Its plan:\n" + columns(member_rows(plan.to_json()), "  "));
  return confirm("Run it?");
}

// As at a terminal, or after 2>&1.
bool output_is_one_file() {
  FileStatus out{};
  FileStatus err{};
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 && out.st_dev == err.st_dev &&
         out.st_ino == err.st_ino;
}

}  // namespace

Flags call_flags() {
  return {{"--brief", "", "Print the outcome and the output, within its budget, as text for a model"},
          {"--dry-run", "", "Show the plan and run nothing"},
          {"--preview", "", "Run on a throwaway view and list what would change"}};
}

Flag yes_flag() { return {"--yes", "", "Approve a destructive op"}; }

Result<CallMode> call_mode(const CommandLine& line) {
  if (auto alone = refuse_both(line, "--json", "--brief"); !alone) return fail(alone.error());
  if (auto alone = refuse_both(line, "--dry-run", "--preview"); !alone) return fail(alone.error());
  if (line.has("--dry-run")) return CallMode::dry_run;
  return line.has("--preview") ? CallMode::preview : CallMode::run;
}

Result<CallSettings> call_options(const CommandLine& line) {
  const auto mode = call_mode(line);
  if (!mode) return fail(mode.error());
  CallSettings options{.mode = *mode, .surface = std::string(surface), .stop = stop_on_signals()};
  if (!line.has("--json") && !line.has("--brief")) options.on_output = print;
  options.output_is_joined = output_is_one_file();
  if (line.has("--yes")) {
    options.approve = [](const CallPlan& /*plan*/) { return true; };
  } else if (can_ask()) {
    options.approve = ask_about_plan;
  }
  return options;
}

Result<OpCall> read_op_call(Invocation& invocation) {
  CommandLine& line = invocation.line;
  const std::string caller(trim(invocation.speaker.name + ' ' + invocation.subject));
  const std::string name = line.operands.front();
  line.operands.erase(line.operands.begin());
  invocation.subject = name;

  const auto op = invocation.op(name);
  Flags own_flags = invocation.command.flags + common_flags(invocation.speaker);
  const auto folder = line.value("-C");
  // Read even without an op, so that the refusal comes in the mode that was asked for.
  read_flags(line, op ? op_flags(**op) + own_flags : own_flags, FlagsEnd::at_separator);
  if (line.value("-C") != folder) {
    return fail(Outcome::invalid, "-C comes too late to find the op", "put it first: opkit -C DIR ...");
  }
  if (!op) return fail(op.error());
  if (line.has("--help")) {
    std::erase_if(own_flags, [](const Flag& flag) { return flag.name == "-C"; });
    return OpCall{.op = name, .help = op_help(caller, **op, own_flags)};
  }
  if (line.error) return fail(*line.error);
  auto arguments = op_arguments(**op, line);
  if (!arguments) return fail(arguments.error());
  return OpCall{.op = name, .arguments = std::move(*arguments)};
}

}  // namespace opkit::cli
