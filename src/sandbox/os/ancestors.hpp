#pragma once

#include <optional>
#include <string>
#include <string_view>

// The processes above this one.
namespace opkit {

/// The value that the parent process was started with. Nothing if it had none, or does not show it.
std::optional<std::string> parents_initial_variable(std::string_view name);

/// The name that the first process of this machine, container or sandbox was started under, or "".
/// All the others end with it.
std::string first_process_name();

}  // namespace opkit
