#include "call/toolbox.hpp"
#include "core/base/units.hpp"
#include "features/jobs/slurm.hpp"
#include "features/jobs/start.hpp"
#include "features/jobs/supervise.hpp"
#include "sandbox/policy/named_descriptors.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/help.hpp"

namespace opkit::cli {
namespace {

Result<void> refuse_named_descriptors(const Strings& argv) {
  const NamedDescriptors named = named_descriptors(argv);
  if (named.passable.empty() && named.refused.empty()) return {};
  return fail(Outcome::invalid,
              fmt::format("a job outlives this shell, and cannot have its descriptor {}",
                          (named.passable.empty() ? named.refused : named.passable).front()),
              "use a file, or let the job make the pipe, as in: bash -c 'diff <(a) <(b)'");
}

// Nothing where there is a job to start.
Result<std::optional<Report>> read_job_order(Invocation& invocation, const Context& context,
                                             JobOrder& order) {
  const CommandLine& line = invocation.line;
  if (line.after_separator) {
    invocation.subject = "exec";
    if (line.has("--args")) return fail(Outcome::invalid, "--args is for an op, not for a command after --");
    auto command = read_ad_hoc_command(line, context);
    if (!command) return fail(command.error());
    if (auto alone = refuse_named_descriptors(command->argv); !alone) return fail(alone.error());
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

Flags slurm_flags() {
  return {{"--cpus", "COUNT", "On Slurm: CPUs to ask for"},
          {"--memory", "SIZE", "On Slurm: memory to ask for, such as 8GiB"},
          {"--time", "DURATION", "On Slurm: time to ask for, such as 90m; also the default timeout"},
          {"--partition", "NAME", "On Slurm: the partition"},
          {"--gpus", "[TYPE:]COUNT", "On Slurm: GPUs to ask for"},
          {"--constraint", "FEATURES", "On Slurm: features that the node must have"}};
}

Result<void> read_slurm_request(const CommandLine& line, std::optional<SlurmRequest>& slurm) {
  const std::string place = line.value("--on").value_or("local");
  if (place == "local") {
    for (const auto& flag : slurm_flags()) {
      if (line.has(flag.name)) return fail(Outcome::invalid, flag.name + " is for Slurm", "add --on slurm");
    }
    return {};
  }
  if (place != "slurm") return fail(Outcome::invalid, "--on is " + in_quotes(place), "give local or slurm");
  SlurmRequest& request = slurm.emplace(SlurmRequest{.partition = line.value("--partition"),
                                                     .gpus = line.value("--gpus"),
                                                     .constraint = line.value("--constraint")});
  for (const char* flag : {"--partition", "--gpus", "--constraint"}) {
    if (line.value(flag) == "")
      return fail(Outcome::invalid, fmt::format("{} is empty", flag),
                  "`sinfo -o '%P %G %f'` lists what there is");
  }
  const auto parse_cpus = [](std::string_view text) { return parse_count(text, 65'533); };  // Slurm's most.
  // A bare number means minutes and megabytes to Slurm's users, and seconds and bytes to opkit's.
  for (const auto& [flag, example] : {std::pair("--time", "90m"), std::pair("--memory", "8GiB")}) {
    if (line.has(flag) &&
        line.value(flag).value_or("").find_first_not_of("0123456789.:-") == std::string::npos)
      return fail(Outcome::invalid, fmt::format("{} needs a unit", flag),
                  fmt::format("write it like {}", example));
  }
  return read_value(line, "--cpus", parse_cpus, request.cpus)
      .and_then([&] { return read_value(line, "--memory", parse_size, request.memory); })
      .and_then([&] { return read_value(line, "--time", parse_duration, request.time); });
}

Result<Report> start_in_background(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  JobStart start{.may_fork = true};
  const auto help = read_job_order(invocation, context_of(*toolbox), start.order);
  if (!help) return fail(help.error());
  if (*help) return **help;
  start.key = line.value("--key");
  const auto options = read_value(line, "--idle-timeout", parse_duration, start.order.idle_timeout)
                           .and_then([&] { return read_slurm_request(line, start.slurm); })
                           .and_then([&] { return call_options(line); });
  if (!options) return fail(options.error());
  Report report{.result = start_job(*toolbox, std::move(start), *options)};
  if (report.result.data) report.text = report.result.id + '\n';
  return report;
}

Result<Report> supervise(Invocation& invocation) {
  return open_pinned(".", invocation.line.value("--workspace").value_or(""))
      .and_then([&](const Toolbox& toolbox) {
        const auto run = invocation.line.has("--slurm") ? run_slurm_job : supervise_job;
        return run(toolbox, invocation.line.operands[0], stop_on_signals());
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
                     {"--on", "PLACE", "Where it runs: local (default) or slurm"},
                     args_flag(),
                     {"--dry-run", "", "Show the plan and start nothing"},
                     yes_flag()} +
               slurm_flags() + ad_hoc_flags("1h"),
      .examples = {"opkit job start search vegan", "opkit job start --key nightly --timeout 2h -- make test"},
      .operands = Operands::op,
      .records_refusals = true,
      .handler = start_in_background};
}

Command job_supervise_command() {
  return {.details = "opkit runs this itself, once for each job.",
          .positionals = {{.name = "ID", .help = "The job"}},
          .flags = {{"--slurm", "", "As the batch job"}, {"--workspace", "DIR", "That of the job"}},
          .handler = supervise};
}

}  // namespace opkit::cli
