#pragma once

#include <string>
#include <string_view>

namespace opkit::contract {

/// The lines that differ, marked `-` for expected and `+` for actual, with two lines around them. It is
/// bounded: long lines are cut around their first difference, and only the first differences are shown.
std::string line_diff(std::string_view expected, std::string_view actual);

}  // namespace opkit::contract
