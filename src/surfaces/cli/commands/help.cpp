#include "surfaces/cli/help.hpp"

#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/dispatch.hpp"

namespace opkit::cli {
namespace {

Result<Report> show_help(Invocation& invocation) {
  const std::string name = join(invocation.line.operands, " ");
  const auto entry = find_command(name);
  if (!entry) return fail(entry.error());
  if (*entry == nullptr) return help_report(overview_help(command_table(), name));
  return help_report(command_help(**entry, (*entry)->make()));
}

}  // namespace

Command help_command() {
  return {.positionals = {{.name = "COMMAND", .help = "Any command", .optional = true, .repeats = true}},
          .examples = {"opkit help", "opkit help exec"},
          .handler = show_help};
}

}  // namespace opkit::cli
