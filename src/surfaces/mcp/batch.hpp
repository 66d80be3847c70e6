#pragma once

#include <functional>
#include <vector>

#include "surfaces/mcp/message.hpp"

namespace opkit::mcp {

/// Whether `answer_batch` would send anything, unless every request is cancelled.
bool needs_answer(const Batch& batch);

/// Gives each message to `handle`. Their responses go to `send` as one array, once each request has been
/// answered or cancelled. Whatever else belongs to a request goes out at once.
void answer_batch(Batch batch, const Send& send, const std::function<void(Message, const Send&)>& handle);

}  // namespace opkit::mcp
