#pragma once

#include "base/files.hpp"

// Network namespaces whose commands have ended. Making and removing one is a third of a call's work.
namespace opkit {

/// Empty where there is none. Both functions are thread-safe.
Fd take_used_network();
void keep_used_network(Fd network);

}  // namespace opkit
