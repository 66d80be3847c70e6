#pragma once

#include <memory>
#include <mutex>

#include "surfaces/mcp/message.hpp"
#include "surfaces/web/http.hpp"

namespace opkit::web {

Response json_response(Status status, const Json& body, Headers headers = {});

/// The way back for one MCP request: plain JSON if its response comes first, else server-sent events.
/// Every member is thread-safe.
class McpReply {
 public:
  McpReply(std::unique_ptr<Responder> responder, mcp::Era era, Headers headers)
      : responder_(std::move(responder)), era_(era), headers_(std::move(headers)) {}
  McpReply(const McpReply&) = delete;
  McpReply& operator=(const McpReply&) = delete;
  /// A cancelled request has no response, so its stream just ends.
  ~McpReply() { keep_open(); }

  void send(const Json& message);
  /// Sends a comment, since clients and proxies give up on a silent connection.
  void keep_open();

 private:
  void stream(std::string_view event);

  std::mutex mutex_;
  std::unique_ptr<Responder> responder_;  ///< Empty once the response has gone.
  mcp::Era era_;
  Headers headers_;
  bool streaming_ = false;
};

}  // namespace opkit::web
