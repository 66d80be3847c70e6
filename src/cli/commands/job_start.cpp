#include "base/units.hpp"
#include "cli/ad_hoc.hpp"
#include "cli/calls.hpp"
#include "cli/commands/commands.hpp"
#include "cli/help.hpp"
#include "cli/op_arguments.hpp"
#include "cli/signals.hpp"
#include "jobs/queue.hpp"
#include "jobs/start.hpp"
#include "jobs/supervise.hpp"

namespace opkit::cli {
namespace {

// Nothing where there is a job to start.
Result<std::optional<Report>> read_job_order(Invocation& invocation, const Site& site, JobOrder& order) {
  const CommandLine& line = invocation.line;
  if (line.after_separator) {
    invocation.subject = "exec";
    if (line.has("--args")) return fail(Outcome::invalid, "--args is for an op, not for a command after --");
    auto command = read_ad_hoc_command(line, site);
    if (!command) return fail(command.error());
    order.command = std::move(*command);
    return std::nullopt;
  }
  auto call = read_op_call(invocation);
  if (!call) return fail(call.error());
  if (call->help) return help_report(*call->help);
  for (const auto& flag : ad_hoc_flags()) {
    if (line.has(flag.name))
      return fail(Outcome::invalid, flag.name + " is for a command after --",
                  "an op's grants and limits are in its definition");
  }
  order.op = std::move(call->op);
  order.arguments = std::move(call->arguments);
  return std::nullopt;
}

Result<Report> start_in_background(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  JobStart start;
  const auto help = read_job_order(invocation, toolbox->site(), start.order);
  if (!help) return fail(help.error());
  if (*help) return **help;
  start.key = line.value("--key");
  const auto options = read_value(line, "--idle-timeout", parse_duration, start.order.idle_timeout)
                           .and_then([&] { return max_running_jobs(toolbox->site()); })
                           .and_then([&](std::uint64_t /*slots*/) { return call_options(line); });
  if (!options) return fail(options.error());
  Report report{.result = start_job(*toolbox, std::move(start), *options)};
  if (report.result.data) report.text = report.result.id + '\n';
  return report;
}

Result<Report> supervise(Invocation& invocation) {
  return invocation.toolbox()
      .and_then([&](const Toolbox& toolbox) {
        return supervise_job(toolbox, invocation.line.operands[0], stop_on_signals());
      })
      .map([] { return Report{.done = 0}; });
}

}  // namespace

Command job_start_command() {
  return {
      .details =
          "Prints the job's id. The job outlives this shell, and has an hour unless its timeout says "
          "otherwise.\n"
          "After --, a command takes the grants and limits of 'opkit exec'.",
      .positionals = {{.name = "OP",
                       .help = "An op and its arguments, or -- and a command",
                       .repeats = true}},
      .flags = Flags{{"--key", "KEY", "Start once: the same key gives the same job"},
                     {"--idle-timeout", "DURATION", "End it as timeout if it prints nothing for this long"},
                     args_flag(),
                     {"--dry-run", "", "Show the plan and start nothing"},
                     yes_flag()} +
               ad_hoc_flags(),
      .examples = {"opkit job start search vegan", "opkit job start --key nightly --timeout 2h -- make test"},
      .operands = Operands::op,
      .records_refusals = true,
      .handler = start_in_background};
}

Command job_supervise_command() {
  return {.details = "opkit runs this itself, once for each job.",
          .positionals = {{.name = "ID", .help = "The job"}},
          .handler = supervise};
}

}  // namespace opkit::cli
