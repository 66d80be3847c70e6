#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace opkit {

/// Whether `word` is one of the space-separated `words`.
bool is_among(std::string_view word, std::string_view words);

/// The hint for an unknown name: the nearest known one, or else what is known, as in "the keys are: a, b".
std::string name_hint(std::string_view typed, const Strings& known, std::string_view plural);

}  // namespace opkit
