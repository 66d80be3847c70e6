#pragma once

#include <string>

#include "sandbox/policy/hints.hpp"

namespace opkit {

/// For git that could not sign, or could not reach a part of its repository. `text` is the output in lower
/// case.
std::string repository_hint(const Mishap& mishap, const std::string& text);

}  // namespace opkit
