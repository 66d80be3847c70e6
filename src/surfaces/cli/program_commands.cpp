#include "surfaces/cli/program_commands.hpp"

#include <algorithm>

#include "call/toolbox.hpp"
#include "core/op/allowed_words.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/completion.hpp"

namespace opkit::cli {

std::vector<CommandEntry> program_commands(const Toolbox& toolbox) {
  std::vector<CommandEntry> commands{
      {"mcp", "Serve these commands over MCP on standard input and output", mcp_command},
      {"serve", "Serve them over HTTP, with a web page, on this machine only", serve_command},
      {"schema", "Print them as function definitions for a model", schema_command},
      {"skill", "Write an agent skill for them", skill_command},
      {"completion", "Print the completion script for a shell", completion_command},
      {program_completer, "", complete_command},
  };
  if (context_of(toolbox).keeps_records) commands.push_back(**find_command("output"));
  if (const auto catalog = toolbox.catalog()) {
    std::erase_if(commands, [&](const CommandEntry& entry) {
      return std::ranges::count((*catalog)->ops, entry.name, &Op::name) > 0;
    });
  }
  return commands;
}

Command command_of_program(const CommandEntry& entry, const std::string& program) {
  constexpr std::string_view opkit = "opkit";
  Command command = entry.make();
  if (entry.name != "serve") command.details.clear();
  std::erase_if(command.flags, [](const Flag& flag) { return flag.name == "--detach-after"; });
  // The schema of a manifest is for opkit's own users.
  std::erase(command.examples, "opkit schema --format manifest");
  if (entry.name == "schema")
    command.flags.front().help = "openai, openai-responses, anthropic or mcp (required)";
  if (entry.name == "mcp") command.examples = {"opkit mcp"};
  for (auto& example : command.examples) example.replace(example.find(opkit), opkit.size(), program);
  return command;
}

Flags subcommand_flags(const Op& op) {
  Flags flags = Flags{args_flag()} + call_flags();
  if (op.handler) std::erase_if(flags, [](const Flag& flag) { return flag.name == "--preview"; });
  if (may_need_approval(op)) flags.push_back(yes_flag());
  return flags;
}

}  // namespace opkit::cli
