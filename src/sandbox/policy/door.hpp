#pragma once

#include <functional>
#include <string>

#include "core/base/files.hpp"

namespace opkit {

/// No such file exists. A call's broker answers the opening of it, so no call can use another's door, and
/// there is nothing to inherit or to lose.
inline constexpr const char* door_path = "/dev/opkit";

/// How opkit's own program, started by a command, reaches the opkit outside.
struct Door {
  std::string program;  ///< Its real path.
  std::string folder;   ///< Of links to it. It comes first on the command's PATH.
  /// Gives a new connection, or none. It runs on the broker's thread.
  std::function<Fd(const std::string& call_id)> connect;
};

}  // namespace opkit
