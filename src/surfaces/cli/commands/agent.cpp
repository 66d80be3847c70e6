#include "opkit/agent.hpp"

#include <unistd.h>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"
#include "surfaces/agent/tools.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/model_flags.hpp"

namespace opkit::cli {
namespace {

Result<std::string> read_agent_task(const std::string& operand) {
  auto task = operand == "-" ? read_all(STDIN_FILENO, 4 * mib, "the task") : Result<std::string>(operand);
  if (task && trim(*task).empty())
    return fail(Outcome::invalid, "the task is empty", "say what the model is to do");
  return task;
}

Result<AgentOptions> read_agent_options(const CommandLine& line) {
  const auto budget = read_budget(line);
  if (!budget) return fail(budget.error());
  AgentOptions options{.budget = *budget, .transcript = line.value("--transcript").value_or("")};
  options.system = line.value("--system").value_or(options.system);
  if (!line.has("--json")) options.on_event = [](const Json& event) { say(describe_event(event)); };
  return options;
}

Report agent_plan(const Model& model, const Catalog& catalog, const Budget& budget) {
  Report report;
  report.result.details["plan"] = {{"model", model.name},
                                   {"api", model.api},
                                   {"key", model.secrets.empty() ? "none" : model.secrets.begin()->first},
                                   {"ops", names_of(catalog.ops)},
                                   {"max_turns", budget.turns},
                                   {"max_tokens", budget.tokens},
                                   {"timeout", format_duration(budget.time)}};
  return report;
}

Result<Report> drive_agent(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  auto options = read_agent_options(line);
  if (!options) return fail(options.error());
  const auto model = read_model(invocation);
  if (!model) return fail(model.error());
  const auto catalog = invocation.catalog();
  if (!catalog) return fail(catalog.error());
  const auto tools = agent_tools_with(*invocation.toolbox(), line.values("--builtin"));
  if (!tools) return fail(tools.error());
  auto task = read_agent_task(line.operands.front());
  if (!task) return fail(task.error());
  if (line.has("--dry-run")) return agent_plan(*model, **catalog, options->budget);
  const auto calls = call_options(line);
  if (!calls) return fail(calls.error());
  options->stop = calls->stop;
  options->approve = calls->approve;

  const AgentRun run = run_agent(*model, *tools, std::move(*task), *options);
  const bool ends_line = run.answer.empty() || run.answer.ends_with('\n');
  Report report = Report::of(run.to_json(), ends_line ? run.answer : run.answer + '\n', run.outcome);
  report.result.message = run.message;
  report.result.hint = run.hint;
  return report;
}

}  // namespace

Command agent_command() {
  return {
      .details =
          "Lets a model call this workspace's ops until it answers. The answer goes to stdout and progress\n"
          "to stderr. A destructive op runs only if you approve it at the terminal. OPENAI_API_KEY or\n"
          "ANTHROPIC_API_KEY goes to its vendor and to localhost; any other host needs --key-name.",
      .positionals = {{.name = "TASK", .help = "What to do, or - to read that from standard input"}},
      .flags = model_flags() + budget_flags() +
               Flags{{"--system", "TEXT", "The system prompt"},
                     {"--builtin", "NAME", "Also offer this command of opkit's, such as log or check", true},
                     {"--transcript", "FILE", "Append the transcript here, not in the state folder"},
                     {"--dry-run", "", "Show the model, the key's name and the ops, and send nothing"}},
      .examples = {"opkit agent 'Which pubs are vegan?' --base-url http://localhost:8080/v1 --model qwen3"},
      .handler = drive_agent};
}

}  // namespace opkit::cli
