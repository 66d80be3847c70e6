#pragma once

#include <string>

#include "core/store/context.hpp"
#include "opkit/call.hpp"

namespace opkit {

/// The whole of a saved stream. More than `most` bytes are `invalid`, and a stream with a gap `not_found`.
Result<std::string> saved_bytes(const Context& context, const std::string& id, Stream stream,
                                std::size_t most);

/// A stored result only describes its image. This reads it back from the saved output.
void restore_image(const Context& context, CallResult& result);

}  // namespace opkit
