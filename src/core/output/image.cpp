#include "core/output/image.hpp"

#include <boost/beast/core/detail/base64.hpp>

#include "core/base/text.hpp"

namespace opkit {

std::string_view image_type(std::string_view bytes) {
  constexpr std::size_t riff_header = 8;
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return "image/png";
  if (bytes.starts_with("\xff\xd8\xff")) return "image/jpeg";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
  const bool is_riff = bytes.starts_with("RIFF") && bytes.size() > riff_header;
  return is_riff && bytes.substr(riff_header).starts_with("WEBPVP8") ? "image/webp" : "";
}

// libsodium's encoder is made for secrets, and slow.
std::string to_base64(std::string_view bytes) {
  namespace base64 = boost::beast::detail::base64;
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::string image_url(const Image& image) {
  return fmt::format("data:{};base64,{}", image_type(image.bytes), to_base64(image.bytes));
}

void attach_image(CallResult& result, std::string bytes, std::size_t most) {
  const std::string_view type = image_type(bytes);
  if (type.empty()) {
    result.outcome = Outcome::bad_output;
    result.message = bytes.empty() ? "there is no image, as the output is empty"
                                   : "the output is not a PNG, JPEG, GIF or WebP image";
  } else if (bytes.size() > most) {
    result.notes.push_back("the image is not shown, as it is larger than " + format_size(most));
  } else {
    result.details["image"] = {{"media_type", type}, {"bytes", bytes.size()}};
    result.image = Image{std::move(bytes)};
  }
}

}  // namespace opkit
