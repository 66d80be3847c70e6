#include "features/install/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/op/names.hpp"
#include "features/install/restored_variables.hpp"
#include "features/skill/skill.hpp"
#include "sandbox/os/this_program.hpp"
#include "sandbox/policy/environment.hpp"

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
     .forwarding = Forwarding::restored,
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

constexpr std::size_t max_server_name = 18;  // With an op's name and a prefix, within Gemini CLI's 63.
constexpr auto state_variables = std::to_array<std::string_view>({"OPKIT_STATE_DIR", "XDG_STATE_HOME"});
constexpr auto setting_variables = std::to_array<std::string_view>(
    {"OPKIT_SANDBOX", "OPKIT_LANDLOCK_ABI", "OPKIT_MAX_JOBS", "OPKIT_KEEP_BYTES", "OPKIT_KEEP_FOR",
     "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"});

std::string own_path() { return this_program_path().value_or("opkit"); }

std::set<std::string> declared_variables(const Catalog& catalog) {
  std::set<std::string> names;
  for (const auto& op : catalog.ops) {
    names.insert(op.grants.secrets.begin(), op.grants.secrets.end());
    names.insert(op.grants.pass_env.begin(), op.grants.pass_env.end());
  }
  return names;
}

// All that opkit reads, set here or not, so that the list is the same on every machine.
Json forwarded_names(const Catalog& catalog, const Json& present) {
  Json names = present.is_array() ? present : Json::array();
  std::set<std::string> wanted = declared_variables(catalog);
  for (const auto name : state_variables) wanted.emplace(name);
  for (const auto name : setting_variables) wanted.emplace(name);
  for (auto& name : inheritable_variables()) wanted.insert(std::move(name));
  for (const auto& name : names)
    wanted.erase(name.is_string() ? name.get<std::string>() : text_member(name, "name"));
  for (const auto& name : wanted) names.push_back(name);
  return names;
}

std::string reference_to(const Host& host, const std::string& name) {
  return fmt::format("{}{}}}", host.reference_start, name);
}

// Gemini CLI goes by these parts of a name, and so withholds GIT_AUTHOR_NAME and SSL_CERT_FILE too.
bool is_withheld_by_name(const std::string& name) {
  constexpr auto parts =
      std::to_array<std::string_view>({"token", "secret", "passw", "key", "auth", "cred", "private", "cert"});
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(lower_case(name), part); });
}

// A value that the user has written for one of these names is left as it is.
void list_references(const Host& host, const Catalog& catalog, const Json& present, Json& variables) {
  Json all = present.is_object() ? present : Json::object();
  all.update(variables);
  std::set<std::string> secrets;
  std::set<std::string> others;
  for (const auto& item : all.items()) {
    const std::string& name = item.key();
    const auto needs = [&](const Op& op) { return std::ranges::count(op.grants.secrets, name) > 0; };
    if (item.value() == reference_to(host, name))
      (std::ranges::any_of(catalog.ops, needs) ? secrets : others).insert(name);
  }
  variables[std::string(restored_variables)] = fmt::format("{}", fmt::join(others, " "));
  variables[std::string(restored_secrets)] = fmt::format("{}", fmt::join(secrets, " "));
}

Json entry_variables(const Host& host, const Context& context, const Catalog& catalog, bool absolute,
                     const Json& present) {
  Json variables = Json::object();
  const auto refer_to = [&](const std::string& name) {
    if (!host.reference_start.empty() && member(present, name).is_null())
      variables[name] = reference_to(host, name);
  };
  for (const auto name : state_variables) {
    if (context.variable(name).empty()) continue;
    if (absolute) {
      variables["OPKIT_STATE_DIR"] = context.state;
    } else {
      refer_to(std::string(name));
    }
  }
  std::ranges::for_each(declared_variables(catalog), refer_to);
  if (host.forwarding != Forwarding::restored) return variables;
  for (const auto& name : inheritable_variables()) {
    if (is_withheld_by_name(name)) refer_to(name);
  }
  list_references(host, catalog, present, variables);
  return variables;
}

Result<void> require_literal(const Host& host, const Strings& paths) {
  for (const auto& path : paths) {
    const auto expands = [&](std::string_view text) { return !text.empty() && contains(path, text); };
    if (is_utf8(path) && std::ranges::none_of(host.expanded, expands)) continue;
    return fail(Outcome::bad_config, fmt::format("{} would misread the path {}", host.title, in_quotes(path)),
                "rename the folder, or put opkit on PATH so that the entry needs no path");
  }
  return {};
}

}  // namespace

Strings command_words(const Json& entry) {
  Strings words;
  for (const auto* key : {"command", "args"}) {
    for (const auto& word : member(entry, key))
      words.push_back(word.is_string() ? word.get<std::string>() : "");
  }
  return words;
}

Strings host_names() { return names_of(known_hosts); }

Result<const Host*> find_host(std::string_view name) {
  for (const auto& host : known_hosts) {
    if (host.name == name) return &host;
  }
  return fail(Outcome::invalid, "unknown host " + in_quotes(name), name_hint(name, host_names(), "hosts"));
}

std::string server_name(const Catalog& catalog) {
  std::string name = skill::skill_name(catalog.name).substr(0, max_server_name);
  if (name.ends_with('-')) name.pop_back();
  return name.empty() ? "opkit" : name;
}

bool is_opkit_on_path(const Context& context) {
  return find_program("opkit", "/", join(search_path(context), ":")).has_value();
}

Result<Json> make_entry(const Host& host, const Context& context, const Catalog& catalog, bool absolute,
                        const Json& present) {
  const std::string program = absolute ? own_path() : "opkit";
  if (absolute) {
    if (auto literal = require_literal(host, {program, context.workspace, context.state}); !literal)
      return fail(literal.error());
  }
  const std::string folder = absolute ? context.workspace : std::string(host.workspace_variable);
  Strings arguments = folder.empty() ? Strings{"mcp"} : Strings{"-C", folder, "mcp"};
  Json entry = Json::object();
  if (!host.type.empty()) entry["type"] = host.type;
  if (host.command_is_list) {
    arguments.insert(arguments.begin(), program);
    entry["command"] = arguments;
  } else {
    entry["command"] = program;
    entry["args"] = arguments;
  }
  if (auto variables = entry_variables(host, context, catalog, absolute, member(present, host.env_key));
      !variables.empty())
    entry[std::string(host.env_key)] = std::move(variables);
  if (host.forwarding == Forwarding::by_name)
    entry["env_vars"] = forwarded_names(catalog, member(present, "env_vars"));
  return entry;
}

bool is_own_entry(const Host& host, const Context& context, const Json& entry, bool or_moved) {
  const Strings words = command_words(entry);
  if (words.size() < 2 || words.back() != "mcp") return false;
  if (name_of(words[0]) != "opkit" && words[0] != own_path()) return false;
  if (words.size() == 2) return member(entry, "cwd").is_null() || or_moved;
  if (words.size() != 4 || words[1] != "-C") return false;
  return or_moved || words[2] == host.workspace_variable ||
         real_path(join_path(context.workspace, words[2])) == context.workspace;
}

}  // namespace opkit::install
