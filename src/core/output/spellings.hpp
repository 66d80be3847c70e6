#pragma once

#include <set>
#include <string>

namespace opkit {

/// Shorter ones would match ordinary text.
inline constexpr std::size_t shortest_secret_piece = 8;

/// A secret as it is, as common encoders write it into JSON and URLs, its single lines, and what an error
/// would quote of it.
std::set<std::string> text_spellings(const std::string& secret);

/// What stays the same of its base64, whatever comes before and after it.
std::set<std::string> base64_spellings(const std::string& secret);

}  // namespace opkit
