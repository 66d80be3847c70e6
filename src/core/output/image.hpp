#pragma once

#include <string>
#include <string_view>

#include "core/base/units.hpp"
#include "opkit/call.hpp"

namespace opkit {

/// In Base64 this stays below the 5 MB that Anthropic's API takes, which is the least of the vendors.
inline constexpr std::size_t max_image_size = 3584 * kib;

/// Such as "image/png", by the first bytes. Empty for anything but PNG, JPEG, GIF and WebP.
std::string_view image_type(std::string_view bytes);

std::string to_base64(std::string_view bytes);

/// A `data:` URL.
std::string image_url(const Image& image);

/// Gives the result this image, and describes it in `details.image`. What is no image makes the result
/// `bad_output`. One of over `most` bytes is left out, with a note.
void attach_image(CallResult& result, std::string bytes, std::size_t most = max_image_size);

}  // namespace opkit
