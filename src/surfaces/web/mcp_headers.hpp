#pragma once

#include "surfaces/mcp/message.hpp"
#include "surfaces/web/http.hpp"

namespace opkit::web {

/// The message in the body, if MCP's headers agree with it. On failure, the error response to send.
tl::expected<mcp::Message, Json> decode_post(const Request& request);

}  // namespace opkit::web
