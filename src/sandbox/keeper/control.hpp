#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/store/context.hpp"
#include "sandbox/process/shared.hpp"

// What the owner can ask of a workspace's shared sandbox.
namespace opkit::keeper {

struct Activity {
  bool is_running = false;
  std::map<std::string, std::vector<SandboxProcess>> processes;  ///< By the id of their call.
};

Result<Activity> activity(const Context& context);
/// Ends the processes of one call. `not_found` where it has none in the shared sandbox.
Result<void> stop_call(const Context& context, const std::string& id);
/// Ends every keeper of the workspace, of any version, and so their calls. Gives how many there were.
Result<std::size_t> stop_all(const Context& context);

}  // namespace opkit::keeper
