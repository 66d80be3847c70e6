#pragma once

#include <set>
#include <string>

namespace opkit {

/// A secret as it is, as common encoders write it into JSON and URLs, and its single lines.
std::set<std::string> text_spellings(const std::string& secret);

/// What stays the same of its base64, whatever comes before and after it.
std::set<std::string> base64_spellings(const std::string& secret);

}  // namespace opkit
