#include "surfaces/cli/help.hpp"
#include "core/op/names.hpp"
#include "surfaces/cli/command.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/completion.hpp"
#include "surfaces/cli/program_commands.hpp"

namespace opkit::cli {
namespace {

Result<Report> show_help(Invocation& invocation) {
  const std::string name = join(invocation.line.operands, " ");
  const auto entry = find_command(name);
  if (!entry) return fail(entry.error());
  if (*entry == nullptr) return help_report(overview_help(command_table(), name));
  return help_report(command_help(**entry, (*entry)->make()));
}

Strings shell_names() {
  Strings names;
  for (const auto& script : completion_scripts()) names.emplace_back(script.shell);
  return names;
}

Report text_report(const std::string& text) { return Report::of({{"text", text}}, text); }

Result<Report> print_completion_script(Invocation& invocation) {
  const std::string& shell = invocation.line.operands.front();
  for (const auto& script : completion_scripts()) {
    if (script.shell != shell) continue;
    if (!invocation.speaker.embeds) return text_report(std::string(script.text));
    return script_for_program(script.text, invocation.speaker.name).map(text_report);
  }
  return fail(Outcome::invalid, "unknown shell " + in_quotes(shell),
              name_hint(shell, shell_names(), "shells"));
}

Result<Report> print_completions(Invocation& invocation) {
  const std::string& typed = invocation.line.operands.front();
  return text_report(to_utf8(invocation.speaker.embeds
                                 ? completions(invocation, typed, program_commands(*invocation.toolbox()))
                                 : completions(invocation, typed)));
}

Result<Report> print_manual(Invocation& /*invocation*/) { return text_report(manual_page()); }

}  // namespace

Command help_command() {
  return {.positionals = {{.name = "COMMAND", .help = "Any command", .optional = true, .repeats = true}},
          .examples = {"opkit help", "opkit help exec"},
          .handler = show_help};
}

Command completion_command() {
  return {.details = "It completes commands and flags, and the ops of the workspace with their arguments.",
          .positionals = {{.name = "SHELL",
                           .help = "One of " + join(shell_names(), ", "),
                           .choices = shell_names()}},
          .examples = {"source <(opkit completion bash)", "opkit completion fish | source"},
          .handler = print_completion_script};
}

Command complete_command() {
  return {.details = "The completion scripts run this.",
          .positionals = {{.name = "LINE", .help = "A command line, up to the cursor"}},
          .handler = print_completions};
}

Command manual_command() { return {.examples = {"opkit manual | man -l -"}, .handler = print_manual}; }

}  // namespace opkit::cli
