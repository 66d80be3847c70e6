#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace opkit {

/// An anchored pattern for the same values as the RE2 `pattern`, in the syntax that every vendor's grammar
/// compiler reads: literals, classes, plain groups, alternatives and small repeats. Nothing if it needs more.
std::optional<std::string> plain_pattern(std::string_view pattern);

}  // namespace opkit
