#pragma once

#include "sandbox/process/shared.hpp"

namespace opkit {

/// Asks the processes of a living call to end, and kills those that do not. False where some are left.
bool stop_processes_of(const Membership& call);

}  // namespace opkit
