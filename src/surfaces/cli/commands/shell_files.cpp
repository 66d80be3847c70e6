#include "core/op/names.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/completion.hpp"
#include "surfaces/cli/manual.hpp"

namespace opkit::cli {
namespace {

Strings shell_names() {
  Strings names;
  for (const auto& script : completion_scripts()) names.emplace_back(script.shell);
  return names;
}

Report text_report(const std::string& text) { return Report::of({{"text", text}}, text); }

Result<Report> print_completion_script(Invocation& invocation) {
  const std::string& shell = invocation.line.operands.front();
  for (const auto& script : completion_scripts()) {
    if (script.shell == shell) return text_report(std::string(script.text));
  }
  return fail(Outcome::invalid, "unknown shell " + in_quotes(shell),
              name_hint(shell, shell_names(), "shells"));
}

Result<Report> print_completions(Invocation& invocation) {
  return text_report(to_utf8(completions(invocation, invocation.line.operands.front())));
}

Result<Report> print_manual(Invocation& /*invocation*/) { return text_report(manual_page()); }

}  // namespace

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
