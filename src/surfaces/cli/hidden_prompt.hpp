#pragma once

#include <string>
#include <string_view>

#include "opkit/outcome.hpp"

namespace opkit::cli {

/// Reads one line from the terminal on standard input without showing it. A stopping signal is
/// `cancelled`, and the terminal is left as it was found.
Result<std::string> ask_hidden(std::string_view prompt);

}  // namespace opkit::cli
