#pragma once

#include <string>

#include "base/text.hpp"
#include "store/site.hpp"

namespace opkit {

/// Moves the protected paths that a command has created into the state folder. Returns a note on each.
Strings quarantine(const Site& site, const Strings& absent_protected, const std::string& call_id);

}  // namespace opkit
