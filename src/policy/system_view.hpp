#pragma once

#include <string>

#include "os/policy.hpp"
#include "store/site.hpp"

namespace opkit {

/// What every command may read: the system's folders and the toolchains on the caller's PATH.
Policy system_view(const Site& site);

/// Makes an existing path readable, under this name and its real one.
void show(Policy& policy, const std::string& path);

/// Where `program` is a link into a toolchain, as in a virtual environment, shows that toolchain.
void show_toolchain_of(const Site& site, Policy& policy, const std::string& program);

}  // namespace opkit
