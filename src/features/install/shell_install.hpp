#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/units.hpp"
#include "features/install/install.hpp"

namespace opkit::install {

/// Makes opkit the host's shell, in the workspace and in each of the repository's worktrees.
Result<Installation> install_shell(const Host& host, const Toolbox& toolbox, const Options& options);
Result<Installation> uninstall_shell(const Host& host, const Toolbox& toolbox, const Options& options);

struct RouteState {
  const Host* host = nullptr;
  Strings faults;     ///< Why the route is not in force.
  Strings obstacles;  ///< What may keep commands from it even so.
  std::optional<WallTime> last_arrival;
  Strings unconfined;
};

/// Of each host for which opkit is the shell here.
Result<std::vector<RouteState>> route_states(const Context& context);

/// A command of the host's model has come along its route.
void note_arrival(const Host& host, const Context& context);

}  // namespace opkit::install
