#include "features/shell/arrival.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "call/toolbox.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "features/install/host_settings.hpp"
#include "features/install/shell_install.hpp"
#include "features/shell/host_script.hpp"

namespace opkit::shell {
namespace {

// As the host itself would have started it. It returns only if that fails.
Error become(const Line& line) {
  for (const int number : {SIGPIPE, SIGXFSZ}) (void)std::signal(number, SIG_DFL);
  const std::string shell = line.shell.empty() ? "/bin/sh" : line.shell;
  execl(shell.c_str(), shell.c_str(), "-c", line.text.value_or("").c_str(), nullptr);
  return {Outcome::unavailable, fmt::format("cannot start {}: {}", shell, error_text(errno))};
}

Error outside_error(const install::Host& host, const std::optional<std::string>& folder,
                    const std::string& workspace, bool is_led_back) {
  return {
      Outcome::denied,
      fmt::format("nothing was run: {} the workspace {}",
                  folder ? *folder + " lies outside" : "the current folder is gone from", workspace),
      fmt::format("{}; if that is a new worktree, ask the user to run `opkit install {} --shell` again",
                  is_led_back ? "the shell is back in the workspace now" : "run the command in the workspace",
                  host.name)};
}

}  // namespace

Result<Arrival> receive(Line line, const Strings& workspaces) {
  const auto host = install::find_host(line.host);
  if (!host) return fail(host.error());
  for (const auto& workspace : workspaces) {
    if (!workspace.starts_with('/') || normal_path(workspace) != workspace)
      return fail(Outcome::invalid, "--workspace needs a full path, not " + in_quotes(workspace));
  }
  const auto folder = real_path(".");
  const auto tree = std::ranges::find_if(
      workspaces, [&](const std::string& workspace) { return folder && is_within(*folder, workspace); });
  const bool is_inside = folder && tree != workspaces.end();
  // The route's own workspace has the host's settings.
  const auto first = open_pinned(is_inside ? *folder : "/", workspaces.front());
  const auto toolbox = is_inside && tree != workspaces.begin() ? open_pinned(*folder, *tree) : first;
  if (!first || !toolbox) return fail(first ? toolbox.error() : first.error());
  const Context& installed = context_of(*first);

  const auto script = read_host_script(line.host, line.text.value_or(""));
  const bool is_for_model = script || !install::is_hosts_own_process(**host, installed);
  if (!is_for_model && line.text && install::is_own_command(**host, installed, *line.text))
    return fail(become(line));
  if (is_for_model) {
    install::note_arrival(**host, installed);
  } else {
    line.host.clear();  // A program reads this output, so it must stay whole.
  }

  Arrival arrival{*toolbox, std::move(line), {}};
  if (!is_inside) {
    const bool is_led_back = script && lead_back(*script, installed.workspace);
    arrival.refusal = outside_error(**host, folder, installed.workspace, is_led_back);
  } else if (!installed.variable("CODEX_SANDBOX_NETWORK_DISABLED").empty()) {
    arrival.refusal = {Outcome::unavailable, "opkit cannot start inside Codex's own sandbox",
                       "ask the user to start Codex with `--sandbox danger-full-access`"};
  } else if (script) {
    arrival.line.text = script->command;
    arrival.line.frame = [script = *script](ShellCall& call) { frame_call(script, call); };
  }
  return arrival;
}

}  // namespace opkit::shell
