#include "surfaces/web/mcp_reply.hpp"

#include "core/base/json.hpp"

namespace opkit::web {
namespace {

// To a client of the older revisions, 404 would mean that its session is over.
Status status_for(const Json& response, mcp::Era era) {
  if (era == mcp::Era::handshake) return Status::ok;
  const Json& code = member(member(response, "error"), "code");
  if (code == static_cast<int>(mcp::ErrorCode::unknown_method)) return Status::not_found;
  return code == static_cast<int>(mcp::ErrorCode::missing_capability) ? Status::bad_request : Status::ok;
}

}  // namespace

Response json_response(Status status, const Json& body, Headers headers) {
  headers["Content-Type"] = "application/json";
  return {status, std::move(headers), dump_json(body)};
}

void McpReply::send(const Json& message) {
  const std::scoped_lock lock(mutex_);
  if (!responder_) return;
  const bool is_response = !message.contains("method");
  if (is_response && !streaming_) {
    responder_->respond(json_response(status_for(message, era_), message, headers_));
  } else {
    stream("event: message\ndata: " + dump_json(message) + "\n\n");
  }
  if (is_response) responder_.reset();
}

void McpReply::keep_open() {
  const std::scoped_lock lock(mutex_);
  if (responder_) stream(":\n\n");
}

void McpReply::stream(std::string_view event) {
  if (!std::exchange(streaming_, true)) {
    headers_["Content-Type"] = "text/event-stream";
    responder_->begin(headers_);
  }
  responder_->write(event);
}

}  // namespace opkit::web
