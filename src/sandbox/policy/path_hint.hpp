#pragma once

#include <cstdint>
#include <string>

#include "sandbox/policy/hints.hpp"

// Hints about reads and sockets. Each names only paths that exist and that the policy keeps from the command.
namespace opkit {

enum class Strictness : std::uint8_t { any_complaint, system_error };

/// Whether the text has the system's words for a missing or a forbidden file.
bool has_system_error(std::string_view text);

/// From the paths that the output complains about.
std::string path_hint(const Mishap& mishap, Strictness strictness);
/// From the paths outside the workspace on its command line, where the output names none, as with `test -f`.
std::string command_line_hint(const Mishap& mishap);

std::string unseen_paths_hint(const Mishap& mishap, Strings paths);

}  // namespace opkit
