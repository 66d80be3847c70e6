#include "opkit/program.hpp"

#include <algorithm>
#include <array>

#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/op/allowed_words.hpp"
#include "core/op/names.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/command.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/help.hpp"

// The command line of a program that is built on the library.
namespace opkit::cli {
namespace {

constexpr auto program_commands = std::to_array<CommandEntry>({
    {"mcp", "Serve these commands over MCP on standard input and output", mcp_command},
    {"schema", "Print them as function definitions for a model", schema_command},
    {"skill", "Write an agent skill for them", skill_command},
});

Command program_command(const CommandEntry& entry, const std::string& program) {
  Command command = entry.make();
  command.details.clear();  // They speak of opkit's other commands.
  std::erase_if(command.flags, [](const Flag& flag) { return flag.name == "--detach-after"; });
  if (entry.name == "mcp") command.examples = {"opkit mcp"};
  for (auto& example : command.examples) example.replace(0, example.find(' '), program);
  return command;
}

Result<std::shared_ptr<const Catalog>> gather_ops(Toolbox toolbox, Program& program) {
  if (trim(program.name).empty()) return fail(Outcome::bad_config, "the program needs a name");
  for (auto& op : program.ops) {
    if (auto added = toolbox.add(std::move(op)); !added) return fail(added.error());
  }
  auto catalog = toolbox.catalog();
  for (const auto& entry : program_commands) {
    if (!catalog || !(*catalog)->find(entry.name)) continue;
    return fail(Outcome::bad_config, fmt::format("the op {} has the name of a built-in command", entry.name),
                "rename the op");
  }
  return catalog;
}

std::string as_lines(std::string text) {
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return text;
}

// The function's answer is taken whole: the budget is for models.
Report call_function(const Toolbox& toolbox, const OpCall& call, CallSettings options) {
  std::string text;
  options.on_output = [&text](Stream /*stream*/, std::string_view bytes) {
    text += bytes;
    return true;
  };
  CallResult result = call_op(toolbox, call.op, call.arguments, options);
  if (!result.data && result.ok()) result.data = text.empty() ? Json() : Json(text);
  if (result.data && result.data->is_string() && text == dump_json(*result.data) + '\n') {
    text = result.data->get<std::string>();
  }
  return {.result = std::move(result), .text = as_lines(std::move(text))};
}

// A program's own data is the JSON that it prints. One that prints text has only its result to give.
Report call_program_for_json(const Toolbox& toolbox, const Op& op, const OpCall& call, CallSettings options) {
  const bool prints_data = op.output != OutputFormat::text && options.mode == CallMode::run;
  if (prints_data) options.on_output = print;
  CallResult result = call_op(toolbox, call.op, call.arguments, options);
  result.data = prints_data ? std::nullopt : std::optional(result.to_json());
  return {.result = std::move(result)};
}

Result<Report> call_subcommand(Invocation& invocation, const Op& op) {
  Flags flags = Flags{args_flag()} + call_flags();
  if (op.handler) std::erase_if(flags, [](const Flag& flag) { return flag.name == "--preview"; });
  if (may_need_approval(op)) flags.push_back(yes_flag());
  invocation.command.flags = std::move(flags);

  const Toolbox toolbox = *invocation.toolbox();
  const CommandLine& line = invocation.line;
  const auto call = read_op_call(invocation);
  if (call && call->help) return help_report(*call->help);
  const auto options = call ? call_options(line) : fail(call.error());
  if (!options) {
    return Report{.result = refuse_call(toolbox, op.name, options.error(), {.surface = surface_of(line)})};
  }
  if (options->mode != CallMode::dry_run && !line.has("--brief")) {
    if (op.handler) return call_function(toolbox, *call, *options);
    if (line.has("--json")) return call_program_for_json(toolbox, op, *call, *options);
  }
  Report report{.result = call_op(toolbox, call->op, call->arguments, *options)};
  if (line.has("--json") && report.result.plan)
    report.result.data = Json{{"plan", report.result.plan->to_json()}};
  return report;
}

Error unknown_subcommand(const Catalog& catalog, const std::string& name) {
  Strings known = names_of(catalog.ops);
  for (const auto& entry : program_commands) known.emplace_back(entry.name);
  return {Outcome::invalid, "unknown command " + in_quotes(name), name_hint(name, known, "commands")};
}

// A function that never looks at its token must not make the program deaf to Ctrl-C.
void bound_the_wait_for_functions(const Invocation& invocation) {
  const auto result = CallResult::from({Outcome::cancelled, "a function did not stop when asked"});
  const CommandLine& line = invocation.line;
  const bool json = line.has("--json") || std::ranges::count(line.operands, "--json") > 0;
  exit_if_stop_is_ignored(json ? error_line(result) : invocation.speaker.name + ": " + result.brief());
}

Result<Report> invoke_program(Invocation& invocation, Program& program) {
  CommandLine& line = invocation.line;
  Flags flags = common_flags(invocation.speaker);
  if (!program.version.empty()) flags.push_back(version_flag());
  read_flags(line, flags, FlagsEnd::at_first_operand);
  const auto refuse = [&](Error error) {
    read_flags(line, flags, FlagsEnd::at_separator);  // A later --json still counts.
    return fail(std::move(error));
  };
  const auto catalog = gather_ops(*invocation.toolbox(), program);
  if (!catalog) return refuse(catalog.error());
  if (line.error) return refuse(*line.error);
  if (line.has("--version")) {
    return Report::of({{"version", program.version}}, fmt::format("{} {}\n", program.name, program.version));
  }
  if (line.operands.empty()) {
    if (line.has("--help")) return help_report(program_help(**catalog, program_commands, flags));
    return fail(Outcome::invalid, program.name + " needs a command", program.name + " --help lists them");
  }
  bound_the_wait_for_functions(invocation);
  const std::string name = line.operands.front();
  if (const auto op = (*catalog)->find(name)) return call_subcommand(invocation, **op);
  const auto* entry = std::ranges::find(program_commands, name, &CommandEntry::name);
  if (entry == program_commands.end()) return refuse(unknown_subcommand(**catalog, name));
  line.operands.erase(line.operands.begin());
  invocation.command = program_command(*entry, program.name);
  return invoke_command(invocation, *entry);
}

}  // namespace
}  // namespace opkit::cli

int opkit::run_program(int argc, char** argv, Program program) {
  cli::prepare_console();
  cli::Invocation invocation(
      {.name = program.name, .embeds = true, .version = program.version},
      toolbox_for_program(program.toolbox, program.name, program.description, program.keep_records));
  invocation.line.operands.assign(argv + std::min(argc, 1), argv + argc);
  return cli::conclude(invocation, [&](cli::Invocation& use) { return cli::invoke_program(use, program); });
}
