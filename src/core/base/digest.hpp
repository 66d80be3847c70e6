#pragma once

#include <string>
#include <string_view>

namespace opkit {

/// BLAKE2b-160, in hexadecimal.
std::string digest(std::string_view bytes);

/// Unguessable lower-case letters and digits, five bits each.
std::string random_id(std::size_t length = 12);

/// Whether `text` has the form of an id: 1 to 64 lower-case letters and digits.
bool is_id(std::string_view text);

}  // namespace opkit
