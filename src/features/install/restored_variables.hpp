#pragma once

#include <string_view>

// Gemini CLI withholds some variables from a server unless the entry refers to them. It then expands each
// reference twice, so `pa$word` arrives as `pa`, and it makes an unset variable an empty one. Its entry
// therefore lists the references in two more variables, and the server takes their values from before that.
namespace opkit::install {

inline constexpr std::string_view restored_variables = "OPKIT_RESTORE_ENV";
inline constexpr std::string_view restored_secrets = "OPKIT_RESTORE_SECRETS";

/// Gives each listed variable the value that the host was started with. A secret that the host got later,
/// from a file, is dropped: nothing shows whether it is whole. Call it before any other thread exists.
void restore_variables();

}  // namespace opkit::install
