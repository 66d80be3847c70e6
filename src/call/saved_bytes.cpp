#include "call/saved_bytes.hpp"

#include "core/base/text.hpp"
#include "core/output/image.hpp"
#include "core/store/saved_output.hpp"

namespace opkit {

Result<std::string> saved_bytes(const Context& context, const std::string& id, Stream stream,
                                std::size_t most) {
  const auto saved = read_saved_output(context, id, stream);
  if (!saved) return fail(saved.error());
  if (saved->broken_off || saved->passages.size() > 1)
    return fail(Outcome::not_found, fmt::format("only a part of the output of {} was saved", id));
  const std::string_view bytes = saved->passages.empty() ? "" : saved->passages.front().bytes;
  if (bytes.size() <= most) return std::string(bytes);
  return fail(Outcome::invalid, fmt::format("the output has {}, and the limit is {}",
                                            counted(bytes.size(), "byte"), format_size(most)));
}

void restore_image(const Context& context, CallResult& result) {
  if (!result.details.contains("image")) return;
  if (auto bytes = saved_bytes(context, result.id, Stream::out, max_image_size)) {
    result.image = Image{std::move(*bytes)};
  } else {
    result.details.erase("image");
    result.notes.push_back("the image is not shown: " + bytes.error().message);
  }
}

}  // namespace opkit
