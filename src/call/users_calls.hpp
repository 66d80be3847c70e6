#pragma once

#include "call/plan.hpp"

namespace opkit {

/// Marks such a call in its record, its job and its journal.
inline constexpr const char* users_call_key = "own_grants";
/// In a journal's header: the write grants beyond the defaults.
inline constexpr const char* lifted_key = "lifted";

/// Whether it is an `exec` with a grant flag that reaches beyond the defaults. No agent could have made that
/// call, so none gets its output.
bool is_users_call(const Plan& plan);

}  // namespace opkit
