#include "opkit/program.hpp"

#include <unistd.h>

#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/op/names.hpp"
#include "core/output/image.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/command.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/cli/program_commands.hpp"

// The command line of a program that is built on the library.
namespace opkit::cli {
namespace {

Result<std::shared_ptr<const Catalog>> gather_ops(Toolbox toolbox, Program& program) {
  if (trim(program.name).empty()) return fail(Outcome::bad_config, "the program needs a name");
  for (auto& op : program.ops) {
    if (auto added = toolbox.add(std::move(op)); !added) return fail(added.error());
  }
  auto catalog = toolbox.catalog();
  for (const auto name : reserved_commands) {
    if (!catalog || !(*catalog)->find(name)) continue;
    return fail(Outcome::bad_config, fmt::format("the op {} has the name of a built-in command", name),
                "rename the op");
  }
  return catalog;
}

// A wording is a plain function, and a process is one program.
std::string& own_name() {
  static std::string name;
  return name;
}

std::string hint_for_program(const Hint& hint) {
  std::string words = hint_for_shell(hint);
  constexpr std::string_view opkit = "opkit";
  if (std::holds_alternative<SavedRest>(hint)) words.replace(words.find(opkit), opkit.size(), own_name());
  return words;
}

std::string as_lines(std::string text) {
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return text;
}

void show_progress(const ProgressNotice& notice) {
  constexpr std::size_t longest_message = 60;
  const std::string_view message =
      std::string_view(notice.message).substr(0, notice.message.find_first_of("\r\n"));
  print(Stream::err,
        fmt::format("\r{}{} {}\x1b[K", notice.done, notice.total ? fmt::format("/{}", *notice.total) : "",
                    printable(to_utf8(utf8_head(message, longest_message)))));
}

struct Screens {
  bool out = isatty(STDOUT_FILENO) != 0;
  bool err = isatty(STDERR_FILENO) != 0;
};

// The function's answer is taken whole: the budget is for models.
Report call_function(const Toolbox& toolbox, const OpCall& call, CallSettings options, bool as_json,
                     Screens screens) {
  bool shows_progress = false;
  if (screens.err) {
    options.on_progress = [&](const ProgressNotice& notice) {
      shows_progress = true;
      show_progress(notice);
    };
  }
  std::string text;
  options.on_output = [&text](Stream /*stream*/, std::string_view bytes) {
    text += bytes;
    return true;
  };
  CallResult result = call_op(toolbox, call.op, call.arguments, options);
  if (shows_progress) erase_stderr_line();
  if (result.image && as_json && !result.data) result.data = image_url(*result.image);
  if (result.image && !as_json && result.ok()) {
    if (!screens.out) {
      print(Stream::out, result.image->bytes);
      say(as_lines(std::move(text)));
      return {.result = std::move(result)};
    }
    result.hint = "for the image, send the output to a file";
  }
  if (!result.data && result.ok()) result.data = text.empty() ? Json() : Json(text);
  if (result.data && result.data->is_string() && text == dump_json(*result.data) + '\n') {
    text = result.data->get<std::string>();
  }
  return {.result = std::move(result), .text = as_lines(std::move(text))};
}

// A program's own data is the JSON that it prints. One that prints text has only its result to give.
Report call_program_for_json(const Toolbox& toolbox, const Op& op, const OpCall& call, CallSettings options) {
  const bool prints_data =
      (op.output == OutputFormat::json || op.output == OutputFormat::jsonl) && options.mode == CallMode::run;
  if (prints_data) options.on_output = print;
  CallResult result = call_op(toolbox, call.op, call.arguments, options);
  result.data = prints_data ? std::nullopt : std::optional(result.to_json());
  return {.result = std::move(result)};
}

Result<Report> call_subcommand(Invocation& invocation, const Op& op) {
  invocation.command.flags = subcommand_flags(op);
  const Toolbox toolbox = *invocation.toolbox();
  const CommandLine& line = invocation.line;
  const auto call = read_op_call(invocation);
  if (call && call->help) return help_report(*call->help);
  auto options = call ? call_options(line) : fail(call.error());
  if (!options) {
    return Report{.result = refuse_call(toolbox, op.name, options.error(), {.surface = surface_of(line)})};
  }
  options->wording = hint_for_program;
  const Screens screens;
  // What a function prints is part of its plain text, but would corrupt any other form.
  if (op.handler && (line.has("--json") || line.has("--brief") || op.output == OutputFormat::image))
    reserve_stdout();
  if (options->mode != CallMode::dry_run && !line.has("--brief")) {
    if (op.handler) return call_function(toolbox, *call, *options, line.has("--json"), screens);
    if (line.has("--json")) return call_program_for_json(toolbox, op, *call, *options);
  }
  Report report{.result = call_op(toolbox, call->op, call->arguments, *options)};
  if (line.has("--json") && report.result.plan)
    report.result.data = Json{{"plan", report.result.plan->to_json()}};
  return report;
}

Error unknown_subcommand(const Catalog& catalog, std::span<const CommandEntry> commands,
                         const std::string& name) {
  Strings known = names_of(catalog.ops);
  for (const auto& entry : commands) {
    if (!entry.summary.empty()) known.emplace_back(entry.name);
  }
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
  const auto commands = program_commands(*invocation.toolbox());
  if (line.operands.empty()) {
    if (line.has("--help")) return help_report(program_help(**catalog, commands, flags));
    return fail(Outcome::invalid, program.name + " needs a command", program.name + " --help lists them");
  }
  bound_the_wait_for_functions(invocation);
  const std::string name = line.operands.front();
  if (const auto op = (*catalog)->find(name)) return call_subcommand(invocation, **op);
  const auto entry = std::ranges::find(commands, name, &CommandEntry::name);
  if (entry == commands.end()) return refuse(unknown_subcommand(**catalog, commands, name));
  line.operands.erase(line.operands.begin());
  invocation.command = command_of_program(*entry, program.name);
  if (entry->name == "serve") reserve_stdout();
  return invoke_command(invocation, *entry);
}

}  // namespace
}  // namespace opkit::cli

int opkit::run_program(int argc, char** argv, Program program) {
  cli::prepare_console();
  cli::own_name() = program.name;
  cli::Invocation invocation(
      {.name = program.name, .embeds = true, .version = program.version},
      toolbox_for_program(program.toolbox, program.name, program.description, program.keep_records));
  invocation.line.operands.assign(argv + std::min(argc, 1), argv + argc);
  return cli::conclude(invocation, [&](cli::Invocation& use) { return cli::invoke_program(use, program); });
}
