#pragma once

#include <set>
#include <string>
#include <string_view>

#include "core/base/text.hpp"

namespace opkit {

/// Whether `word` is one of the space-separated `words`.
bool is_among(std::string_view word, std::string_view words);

/// The hint for an unknown name: the nearest known one, or else what is known, as in "the keys are: a, b".
std::string name_hint(std::string_view typed, const Strings& known, std::string_view plural);

/// The first `most` of `names`, as in "a, b and 3 more".
std::string list_some(const Strings& names, std::size_t most);

Strings outcome_names();

/// The letters and digits of `text`, as lower-case words joined by "-".
std::string slug_of(std::string_view text);
/// `stem`, or else the first of `stem-2`, `stem-3` and so on that is free. It is added to `taken`.
std::string claim_name(const std::string& stem, std::set<std::string>& taken);

}  // namespace opkit
