#pragma once

#include <optional>
#include <string_view>

#include "surfaces/cli/command.hpp"

namespace opkit::cli {

/// Serves a guest's command that an op may stand for, whose words are the operands, and gives the exit code.
/// Nothing where `name` is not that of such a command.
std::optional<int> attend_stand_in(Invocation& invocation, std::string_view name);

}  // namespace opkit::cli
