#include "features/install/hosts.hpp"

#include <algorithm>

#include "core/op/names.hpp"

namespace opkit::install {
namespace {

constexpr auto known_hosts = std::to_array<Host>({
    {.name = "claude",
     .title = "Claude Code",
     .file = ".mcp.json",
     .type = "stdio",
     .expanded = {"${"},
     .skill_root = ".claude/skills",
     .steps = {"Start `claude` in this project and approve the server when it asks; `/mcp` shows it"}},
    {.name = "codex",
     .title = "Codex",
     .file = ".codex/config.toml",
     .syntax = toml_syntax,
     .servers_key = "mcp_servers",
     .forwarding = Forwarding::by_name,
     .skill_step = "If Codex sandboxes its shell, add opkit's state folder to its writable roots",
     .steps = {"Start `codex` in this project and trust it when it asks: until then it ignores this file",
               "Check with `codex mcp list`"}},
    {.name = "gemini",
     .title = "Gemini CLI",
     .file = ".gemini/settings.json",
     .forwarding = Forwarding::referenced,
     .reference_start = "${",
     .expanded = {"$"},
     .skill_step = "Trust the folder when Gemini CLI asks: until then it ignores the project's skills",
     .steps = {"Start `gemini` in the project's top folder and trust it when it asks: until then it ignores "
               "this file",
               "Check with `gemini mcp list`"}},
    {.name = "opencode",
     .title = "opencode",
     .file = "opencode.json",
     .other_file = "opencode.jsonc",
     // opencode would add this itself, and the file would then no longer hold opkit's entry alone.
     .new_file = "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n",
     .servers_key = "mcp",
     .type = "local",
     .command_is_list = true,
     .env_key = "environment",
     .expanded = {"{env:", "{file:"},
     .steps = {"Restart `opencode`, and check with `opencode mcp list`"}},
    {.name = "cursor",
     .title = "Cursor",
     .file = ".cursor/mcp.json",
     .type = "stdio",
     .forwarding = Forwarding::referenced,
     .reference_start = "${env:",
     .workspace_variable = "${workspaceFolder}",
     .expanded = {"${"},
     .steps = {"Open this folder in Cursor, and turn the server on in its MCP settings"}},
    {.name = "vscode",
     .title = "VS Code",
     .file = ".vscode/mcp.json",
     .servers_key = "servers",
     .type = "stdio",
     .workspace_variable = "${workspaceFolder}",
     .expanded = {"${"},
     .steps = {"Open this folder in VS Code, start the server from \"MCP: List Servers\", and trust it"}},
});

}  // namespace

Strings host_names() {
  Strings names;
  for (const auto& host : known_hosts) names.emplace_back(host.name);
  return names;
}

Result<const Host*> find_host(std::string_view name) {
  for (const auto& host : known_hosts) {
    if (host.name == name) return &host;
  }
  return fail(Outcome::invalid, "unknown host " + in_quotes(name), name_hint(name, host_names(), "hosts"));
}

}  // namespace opkit::install
