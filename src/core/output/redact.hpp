#pragma once

#include <string>
#include <string_view>

#include "core/base/text.hpp"

// Masks credentials whose values are not known, by their shape and by the words before them. A `Masker`
// does those that are known.
namespace opkit {

/// Whether it starts as the tokens of a known service do.
bool starts_like_a_token(std::string_view text);

/// Valid UTF-8, with `[masked]` for whatever looks like a credential.
std::string redact(std::string_view text);

/// The same for a command line, where one word may announce the next. The number of words stays.
Strings redact_words(const Strings& words);

/// A short, printable line of recorded text, redacted.
std::string quotation(std::string_view text);

}  // namespace opkit
