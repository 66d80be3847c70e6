#pragma once

#include "features/builtins/builtin.hpp"

namespace opkit {

/// Keeps from an agent the output of a call or job that could read more than it can.
Result<void> require_sight_of(const BuiltinCall& call, const std::string& id);

}  // namespace opkit
