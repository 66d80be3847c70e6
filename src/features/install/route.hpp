#pragma once

#include <string>
#include <vector>

#include "core/store/context.hpp"
#include "features/install/hosts.hpp"

// How each host is led to hand its shell commands to opkit. No route rewrites a command, so the user's
// own rules still see what the model typed.
namespace opkit::install {

/// One key of the route's file. A list gets the items that it lacks.
struct Setting {
  Strings path;
  Json value;
  bool is_exclusive = false;  ///< Another value there is the user's own way to wrap commands.
};

/// A file outside the workspace that the route starts from.
struct StartFile {
  std::string path;
  std::string content;
};

struct Route {
  const Syntax* syntax = nullptr;
  std::vector<Setting> settings;
  std::vector<StartFile> files;
};

/// Refuses a host that has no sound route, with the reason.
Result<void> require_route(const Host& host);

/// The route to `program`, for the workspace and its `worktrees`. It holds no rule for file tools.
Result<Route> make_route(const Host& host, const Context& context, const std::string& program,
                         const Strings& worktrees);

/// Where zsh finds its start-up file. For Codex, it outlasts the state folder.
std::string zsh_start_folder(const Host& host, const Context& context);

const Syntax& route_syntax(const Host& host);

/// What the user must change before commands arrive, as far as the host's settings and these variables show.
Strings route_obstacles(const Host& host, const Context& context);
/// What is left to do after any installation.
Strings route_steps(const Host& host, const Context& context);
/// What the host still does outside the sandbox.
Strings left_unconfined(const Host& host, const Context& context);

/// Rules that keep the host's own file tools from hidden and protected files. None allows anything.
Result<std::vector<Setting>> file_tool_rules(const Host& host, const Context& context,
                                             const std::string& program);

}  // namespace opkit::install
