#pragma once

#include <string>

#include "sandbox/linux/layout.hpp"

namespace opkit {

/// For the basic level with a broker: gives the sandbox's own folders the names /tmp, /var/tmp and /dev/shm.
/// Whatever the command may use of the host below those names shows through. `own_folders` holds them.
void name_private_folders(const Policy& policy, const std::string& own_folders, Layout& layout);

}  // namespace opkit
