#pragma once

#include <set>
#include <string>
#include <string_view>

#include "core/base/text.hpp"

namespace opkit {

/// The `name` of each row, in order.
template <class Rows>
Strings names_of(const Rows& rows) {
  Strings names;
  names.reserve(std::size(rows));
  for (const auto& row : rows) names.emplace_back(row.name);
  return names;
}

/// The hint for an unknown name: the nearest known one, or else what is known, as in "the keys are: a, b".
std::string name_hint(std::string_view typed, const Strings& known, std::string_view plural);

/// The first `most` of `names`, as in "a, b and 3 more".
std::string list_some(const Strings& names, std::size_t most);

Strings outcome_names();

/// The letters and digits of `text`, as lower-case words joined by "-".
std::string slug_of(std::string_view text);
/// `stem`, or else the first of `stem-2`, `stem-3` and so on that is free. It is added to `taken`.
std::string claim_name(const std::string& stem, std::set<std::string>& taken);

/// Whether a variable of this name likely holds a token or a password, and not just the path of one.
bool looks_like_credential(std::string_view name);

}  // namespace opkit
