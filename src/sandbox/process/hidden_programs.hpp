#pragma once

#include <string>

namespace opkit {

/// Whether starting this hidden file, or one in this hidden folder, could show a command some of its content.
/// True where that cannot be told. No broker can stop an `execve`, so Landlock must then keep guarding it.
bool holds_hidden_program(const std::string& path);

}  // namespace opkit
