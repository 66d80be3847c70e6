#pragma once

#include <string_view>

#include "opkit/call.hpp"

namespace opkit {

std::string_view name_of(SandboxLevel level);
std::string_view name_of(ChangeKind kind);

/// Whether the program was stopped before its own end.
bool is_cut_short(Outcome outcome);

/// As results and records hold the list.
Json changes_json(const Changes& changes);

/// The reverse of `CallResult::to_json`. What is missing or of the wrong type keeps its default.
CallResult result_from_json(const Json& json);

}  // namespace opkit
