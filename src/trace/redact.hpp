#pragma once

#include <string>
#include <string_view>

namespace opkit::trace {

inline constexpr std::string_view masked_mark = "[masked]";

/// Valid UTF-8 with whatever looks like a credential masked. A transcript's secrets are not known, so
/// this goes by their shape and by the words before them.
std::string without_secrets(std::string_view text);

/// A short, printable line of recorded text, without secrets.
std::string quotation(std::string_view text);

}  // namespace opkit::trace
