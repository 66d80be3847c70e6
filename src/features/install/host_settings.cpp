#include "features/install/host_settings.hpp"

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/shell.hpp"
#include "core/base/units.hpp"
#include "sandbox/policy/route_files.hpp"

namespace opkit::install {
namespace {

std::string variable_or(const Context& context, std::string_view name, const std::string& otherwise) {
  const std::string value = context.variable(name);
  return value.starts_with('/') ? value : otherwise;
}

std::string claude_folder(const Context& context) {
  return variable_or(context, "CLAUDE_CONFIG_DIR", context.home + "/.claude");
}

Strings settings_paths(const Host& host, const Context& context) {
  const std::string project = join_path(context.workspace, host.file);
  const std::string route = join_path(context.workspace, route_file(host.name));
  if (host.name == "claude") {
    return {claude_folder(context) + "/settings.json",
            context.workspace + "/.claude/settings.json",
            route,
            project,
            "/etc/claude-code/managed-settings.json",
            "/etc/claude-code/managed-mcp.json"};
  }
  if (host.name == "codex") {
    const std::string folder = variable_or(context, "CODEX_HOME", context.home + "/.codex");
    return {folder + "/config.toml", folder + "/hooks.json", project,
            context.workspace + "/.codex/hooks.json"};
  }
  if (host.name == "opencode") {
    const std::string user = variable_or(context, "XDG_CONFIG_HOME", context.home + "/.config") + "/opencode";
    return {user + "/opencode.json", user + "/opencode.jsonc", project, project + 'c', route, route + 'c'};
  }
  const std::string folder = variable_or(context, "GEMINI_CLI_HOME", context.home) + "/.gemini";
  Strings paths;
  for (const auto& extension : readable_entries(folder + "/extensions")) {
    for (const char* name : {"gemini-extension.json", "hooks/hooks.json"})
      paths.push_back(fmt::format("{}/extensions/{}/{}", folder, extension.name, name));
  }
  std::ranges::sort(paths);
  paths.insert(paths.end(), {folder + "/settings.json", project, "/etc/gemini-cli/settings.json"});
  return paths;
}

Json read_settings(const std::string& path) {
  const Syntax& syntax = path.ends_with(".toml") ? toml_syntax() : jsonc_syntax();
  return read_file(path, 256 * mib).and_then(syntax.parse).value_or(Json());
}

// `$NAME`, `${NAME}` and `${NAME:-default}`. One that has no value stays as it is.
std::string with_variables(const Environment& variables, std::string_view text) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  std::string result;
  for (auto at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
    const bool is_braced = text.substr(at).starts_with("${") && contains(text.substr(at), "}");
    const auto start = at + (is_braced ? 2 : 1);
    const auto stop =
        is_braced ? text.find('}', at) : std::min(text.find_first_not_of(letters, start), text.size());
    const auto end = is_braced ? stop + 1 : stop;
    const std::string_view inside = text.substr(start, stop - start);
    const auto fallback = inside.find(":-");
    const auto found = variables.find(inside.substr(0, fallback));
    result += text.substr(0, at);
    if (found != variables.end()) {
      result += found->second;
    } else {
      result += fallback != std::string_view::npos ? inside.substr(fallback + 2) : text.substr(at, end - at);
    }
    text.remove_prefix(end);
  }
  return result += text;
}

void add_servers(const Json& servers, std::vector<OwnCommand>& commands) {
  if (!servers.is_object()) return;
  for (const auto& server : servers.items()) {
    commands.push_back({OwnCommand::Kind::words, "the MCP server " + in_quotes(server.key()),
                        command_words(server.value())});
  }
}

void add_hooks(const SettingsFile& file, std::vector<OwnCommand>& commands) {
  // An extension of Gemini CLI names its own folder so.
  const Environment extension{{"extensionPath", std::string(parent_of(parent_of(file.path)))}, {"/", "/"}};
  for (const auto& event : member(file.value, "hooks").items()) {
    for (const auto& group : event.value()) {
      for (const auto& hook : member(group, "hooks")) {
        const std::string& line = text_member(hook, "command");
        if (line.empty()) continue;
        commands.push_back(
            {.title = fmt::format("the {} hook {}", printable(event.key()), in_quotes(line)),
             .words = {file.path.ends_with("/hooks/hooks.json") ? with_variables(extension, line) : line}});
      }
    }
  }
}

void add_plugins(const Json& settings, std::vector<OwnCommand>& commands) {
  const auto add = [&](const std::string& name) {
    commands.push_back({OwnCommand::Kind::plugin, "the plugin " + in_quotes(name), {}});
  };
  for (const auto& plugin : member(settings, "enabledPlugins").items()) {
    if (plugin.value() != false) add(plugin.key());
  }
  for (const auto& plugin : member(settings, "plugin")) {
    if (plugin.is_string()) add(plugin.get<std::string>());
  }
}

bool are_words(const Environment& variables, const Strings& words, const std::string& text) {
  return !words.empty() &&
         std::ranges::equal(shell_tokens(text), words, [&](const auto& token, const auto& word) {
           return token.kind == ShellToken::Kind::word && !token.expands &&
                  (token.text == word || token.text == with_variables(variables, word));
         });
}

// Gemini CLI puts the values of variables into a hook's text, some in quotes and some bare.
bool is_same_for_gemini(const Environment& variables, const std::string& configured,
                        const std::string& text) {
  const auto plain = [&](const std::string& line) {
    std::string expanded = with_variables(variables, line);
    std::erase_if(expanded, [](char letter) { return contains("'\"\\", {&letter, 1}); });
    return expanded;
  };
  return plain(configured) == plain(text);
}

bool is_in_claude_plugin(const Context& context) {
  const auto plugins = real_path(claude_folder(context) + "/plugins");
  const auto root = real_path(variable_or(context, "CLAUDE_PLUGIN_ROOT", "/"));
  return plugins && root && is_within(*root, *plugins) && !is_within(*root, context.workspace);
}

}  // namespace

std::vector<SettingsFile> settings_of(const Host& host, const Context& context) {
  std::vector<SettingsFile> files;
  for (auto& path : settings_paths(host, context)) {
    if (Json value = read_settings(path); value.is_object())
      files.push_back({std::move(path), std::move(value)});
  }
  return files;
}

Json setting_at(const std::vector<SettingsFile>& files, const Strings& path) {
  Json found;
  for (const auto& file : files) {
    const Json* place = &file.value;
    for (const auto& key : path) place = &member(*place, key);
    if (!place->is_null()) found = *place;
  }
  return found;
}

std::vector<OwnCommand> own_commands(const Host& host, const Context& context) {
  std::vector<OwnCommand> commands;
  for (const auto& file : settings_of(host, context)) {
    add_hooks(file, commands);
    for (const char* key : {"statusLine", "subagentStatusLine", "fileSuggestion"}) {
      const std::string& line = text_member(member(file.value, key), "command");
      if (!line.empty())
        commands.push_back({.title = fmt::format("{} {}", key, in_quotes(line)), .words = {line}});
    }
    if (member(file.value, "notify").is_array()) commands.push_back({.title = "the `notify` program"});
    add_servers(member(file.value, host.servers_key), commands);
    add_plugins(file.value, commands);
  }
  if (host.name == "claude") {
    const Json user =
        read_settings(variable_or(context, "CLAUDE_CONFIG_DIR", context.home) + "/.claude.json");
    add_servers(member(user, host.servers_key), commands);
    add_servers(member(member(member(user, "projects"), context.workspace), host.servers_key), commands);
  }
  return commands;
}

// Codex and opencode send nothing but the model's commands along their routes.
bool is_hosts_own_process(const Host& host, const Context& context) {
  if (host.name == "claude") return !context.variable("CLAUDE_PROJECT_DIR").empty();
  return host.name == "gemini" && context.variable("GEMINI_CLI_IN_SHELL").empty();
}

bool is_own_command(const Host& host, const Context& context, const std::string& text) {
  if (!is_hosts_own_process(host, context)) return false;
  const bool is_claude = host.name == "claude";
  if (is_claude && is_in_claude_plugin(context)) return true;
  return std::ranges::any_of(own_commands(host, context), [&](const OwnCommand& command) {
    if (command.words.empty()) return false;
    if (is_claude) {
      return command.kind == OwnCommand::Kind::line ? command.words.front() == text
                                                    : are_words(context.environment, command.words, text);
    }
    // Of Gemini CLI's servers, only `bash -c LINE` comes this way.
    return is_same_for_gemini(context.environment, command.words.back(), text);
  });
}

}  // namespace opkit::install
