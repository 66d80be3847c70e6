#pragma once

#include <string>

#include "sandbox/linux/layout.hpp"

namespace opkit {

/// For the basic level with a broker: gives the folders in `own_folders` the names /tmp, /var/tmp, /dev/shm
/// and, where it can, the home's. Whatever the command may use of the host below those shows through. A home
/// that gets its name is furnished too.
void name_private_folders(const Policy& policy, const std::string& own_folders, Layout& layout);

}  // namespace opkit
