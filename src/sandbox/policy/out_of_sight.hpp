#pragma once

#include <optional>
#include <string>

#include "core/base/files.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

/// Where an absolute path exists on the host and the policy keeps a command from reaching it, the path whose
/// grant would let it. That holds a link if the link itself is out of sight. `links` is about the last name.
std::optional<std::string> out_of_sight(const Policy& policy, const std::string& path,
                                        Links links = Links::follow);

/// A path in a throwaway home that lies elsewhere, as the same path in the user's. Any other stays.
std::string in_users_home(const Policy& policy, const std::string& commands_home, const std::string& path);

/// The absolute path on the #! line of a script that the command may read.
std::optional<std::string> interpreter_of(const Policy& policy, const std::string& script);

}  // namespace opkit
