#pragma once

#include <optional>

#include "features/shell/shell.hpp"

// What comes along a host's route, which `opkit install HOST --shell` has laid.
namespace opkit::shell {

struct Arrival {
  Toolbox toolbox;
  Line line;
  std::optional<Error> refusal;
};

/// Takes the one of the pinned `workspaces` that holds the current folder, and finds the model's command in
/// what the host sent. For a hook or server of the host's own, this process becomes that, unconfined.
Result<Arrival> receive(Line line, const Strings& workspaces);

}  // namespace opkit::shell
