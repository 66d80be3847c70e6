#include "features/install/route.hpp"

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "features/install/host_settings.hpp"
#include "sandbox/policy/route_files.hpp"

namespace opkit::install {
namespace {

// Each host takes some of these for a quote, a variable or the start of a flag.
Result<void> require_plain(const Host& host, const std::string& path) {
  if (is_utf8(path) && path.find_first_of("'\"`$\\{\n\r") == std::string::npos && !contains(path, " -"))
    return {};
  return fail(Outcome::bad_config, fmt::format("{} would misread the path {}", host.title, in_quotes(path)),
              "set OPKIT_STATE_DIR to a folder with a plainer name");
}

// It names every path, so that neither PATH nor the current folder has a say.
std::string launcher_text(const Host& host, const Context& context, const std::string& program,
                          const Strings& worktrees) {
  Strings words{program, "shell", "--host", std::string(host.name), "--workspace", context.workspace};
  for (const auto& tree : worktrees) words.insert(words.end(), {"--workspace", tree});
  return fmt::format("#!/bin/sh\nexport OPKIT_STATE_DIR={}\nexec {} {}\n", shell_words({context.state}),
                     shell_words(words), host.name == "claude" ? "-c \"$1\"" : "\"$@\"");
}

// One command, so that a part of the file does nothing. A script that the host runs has no execution string.
std::string bash_start_text(const std::string& path, const std::string& launcher,
                            const std::string& zsh_folder) {
  return fmt::format(R"(if [[ ${{1-}} == --opkit-check ]]; then
  opkit_start="{}"
else
  unset BASH_ENV OPTIND
  [[ ${{ZDOTDIR-}} != "{}" ]] || unset ZDOTDIR
  [[ -z ${{BASH_EXECUTION_STRING+set}} ]] || exec "{}" --program "$BASH" -c "$BASH_EXECUTION_STRING" || exit
fi
)",
                     path, zsh_folder, launcher);
}

// bash passes over a start-up file that is missing or empty. It expands BASH_ENV first, so the check is
// there.
std::string bash_env_value(const Host& host, const std::string& start) {
  return fmt::format(
      R"($(. "{}" --opkit-check; [[ ${{opkit_start-}} ]] && echo "$opkit_start" || )"
      R"({{ echo "opkit: the user must run: opkit install {} --shell" >&2; kill -KILL $$; }}))",
      start, host.name);
}

std::string zsh_start_text(const std::string& launcher) {
  return fmt::format(R"(unset BASH_ENV ZDOTDIR
export OPTIND=1
[[ ! -r ~/.zshenv ]] || . ~/.zshenv
exec "{}" --program "${{commands[zsh]}}" -c "$ZSH_EXECUTION_STRING" || exit
)",
                     launcher);
}

void add_codex_settings(const std::string& folder, const std::string& bash_env, Route& route) {
  const auto variable = [](const char* name) { return Strings{"shell_environment_policy", "set", name}; };
  route.settings = {
      // A profile could replace BASH_ENV, and a snapshot is out of the command's sight.
      {{"allow_login_shell"}, false},
      {{"features", "shell_snapshot"}, false},
      {variable("BASH_ENV"), bash_env, true},
      {variable("ZDOTDIR"), folder, true},
      // A first-level bash under sshd reads .bashrc in place of BASH_ENV.
      {variable("SHLVL"), "1"},
      // The model may ask for `sh`. dash reads no start-up file, but refuses to start with this.
      {variable("OPTIND"), "opkit runs commands only in bash or zsh"},
  };
}

bool is_sh_dash() { return name_of(real_path("/bin/sh").value_or("/bin/sh")) == "dash"; }

// Gemini CLI reads only the first such file that it finds.
std::optional<std::string> shadowed_env_file(const Context& context) {
  Strings paths{context.workspace + "/.env"};
  for (auto folder = parent_of(context.workspace); folder.size() > 1; folder = parent_of(folder))
    paths.insert(paths.end(), {join_path(folder, ".gemini/.env"), join_path(folder, ".env")});
  paths.insert(paths.end(), {context.home + "/.gemini/.env", context.home + "/.env"});
  const auto found = std::ranges::find_if(paths, exists);
  return found != paths.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace

Result<void> require_route(const Host& host) {
  if (!route_file(host.name).empty()) return {};
  return fail(
      Outcome::invalid,
      fmt::format(
          "opkit cannot be the shell of {}: the agent types into one lasting terminal, so only a hook "
          "that rewrites each command could confine it, and your deny rules would then miss",
          host.title),
      fmt::format("`opkit install {}` offers it the workspace's ops", host.name));
}

// zsh passes over a start-up file that is missing, and no variable can stop it. So the file lies beside
// Codex's list of trusted folders, without which no route is followed anyway.
std::string zsh_start_folder(const Host& host, const Context& context) {
  const std::string chosen = context.variable("CODEX_HOME");
  const std::string home = chosen.empty() && !context.home.empty() ? context.home + "/.codex" : chosen;
  const auto real = host.name == "codex" && home.starts_with('/') ? resolve_path(home) : std::nullopt;
  if (!real || is_within(*real, context.workspace) || !require_plain(host, *real))
    return route_folder(context, host.name);
  return fmt::format("{}/opkit/{}", *real, name_of(context.workspace_state));
}

const Syntax& route_syntax(const Host& host) {
  return host.name == "gemini" ? dotenv_syntax() : host.syntax();
}

Result<Route> make_route(const Host& host, const Context& context, const std::string& program,
                         const Strings& worktrees) {
  const std::string folder = route_folder(context, host.name);
  if (auto plain = require_plain(host, folder); !plain) return fail(plain.error());
  // opencode shows the model this name as that of its shell.
  const std::string launcher = folder + "/opkit-bash";
  Route route{.syntax = &route_syntax(host),
              .files = {{launcher, launcher_text(host, context, program, worktrees)}}};
  if (host.name == "claude") {
    route.settings = {{{"env", "CLAUDE_CODE_SHELL_PREFIX"}, launcher, true}};
    return route;
  }
  if (host.name == "opencode") {
    // It takes bash in place of a shell that is missing, but does not start if a `{file:…}` is.
    route.settings = {
        {{"shell"}, launcher, true},
        {{"agent", "opkit-check"}, {{"disable", true}, {"description", "{file:" + launcher + "}"}}}};
    return route;
  }
  const std::string start = folder + "/start.bash";
  const std::string zsh_folder = zsh_start_folder(host, context);
  route.files.push_back({start, bash_start_text(start, launcher, zsh_folder)});
  if (host.name == "codex") {
    route.files.push_back({zsh_folder + "/.zshenv", zsh_start_text(launcher)});
    add_codex_settings(zsh_folder, bash_env_value(host, start), route);
  } else {
    route.settings = {{{"BASH_ENV"}, bash_env_value(host, start), true}};
  }
  return route;
}

Strings route_obstacles(const Host& host, const Context& context) {
  const auto files = settings_of(host, context);
  Strings steps;
  const auto add_if = [&](bool holds, const char* step) {
    if (holds) steps.emplace_back(step);
  };
  if (host.name == "claude") {
    add_if(setting_at(files, {"sandbox", "enabled"}) == true,
           "Turn Claude Code's own sandbox off with /sandbox: opkit cannot start inside it");
  } else if (host.name == "codex") {
    add_if(setting_at(files, {"sandbox_mode"}) != "danger-full-access",
           "Start Codex with `--sandbox danger-full-access`, or set `sandbox_mode` so: opkit cannot start "
           "inside "
           "Codex's own sandbox");
    add_if(!setting_at(files, {"shell_environment_policy", "include_only"}).empty(),
           "Have `shell_environment_policy.include_only` keep BASH_ENV, ZDOTDIR, SHLVL and OPTIND");
  } else if (host.name == "gemini") {
    const Json sandbox = setting_at(files, {"tools", "sandbox"});
    add_if(
        (!sandbox.is_null() && sandbox != false) || setting_at(files, {"security", "toolSandboxing"}) == true,
        "Turn Gemini CLI's own sandbox off: commands in it do not reach opkit");
    add_if(context.environment.contains("BASH_ENV"),
           "Unset BASH_ENV before you start Gemini CLI: with your own value, commands do not reach opkit");
    add_if(context.environment.contains("GITHUB_SHA"),
           "Add BASH_ENV to `security.environmentVariableRedaction.allowed`: on GitHub, Gemini CLI drops it");
  }
  return steps;
}

Strings route_steps(const Host& host, const Context& context) {
  Strings steps = route_obstacles(host, context);
  const bool needs_trust = host.name == "codex" || host.name == "gemini";
  if (const auto shadowed = host.name == "gemini" ? shadowed_env_file(context) : std::nullopt) {
    steps.push_back(
        fmt::format("Gemini CLI reads .gemini/.env in place of {}. Copy over what it needs, such as "
                    "GEMINI_API_KEY",
                    *shadowed));
  }
  steps.push_back(
      fmt::format("Start `{}` in the project's top folder{}", host.name,
                  needs_trust ? ", and trust it when it asks: until then commands do not reach opkit" : ""));
  steps.emplace_back("Have it run a command, and check with `opkit doctor`");
  return steps;
}

Strings left_unconfined(const Host& host, const Context& context) {
  Strings open;
  for (const auto& command : own_commands(host, context)) {
    if (std::ranges::count(open, command.title) == 0) open.push_back(command.title);
  }
  if (host.name == "codex" && !is_sh_dash())
    open.emplace_back("a command for which the model asks for `sh`, since that is not dash here");
  if (host.name == "opencode") open.emplace_back("its formatters, language servers and local plugins");
  const bool has_rules = host.name == "claude" || host.name == "opencode";
  open.emplace_back(has_rules
                        ? "its file tools. Rules keep them from the usual hidden and protected files, but "
                          "undo does not cover their edits"
                        : "its file tools. They can reach hidden and protected files, and undo does not "
                          "cover their edits");
  return open;
}

}  // namespace opkit::install
