#include "surfaces/web/mcp_endpoint.hpp"

#include "core/base/digest.hpp"
#include "core/base/text.hpp"
#include "surfaces/web/mcp_headers.hpp"
#include "surfaces/web/mcp_reply.hpp"

namespace opkit::web {
namespace {

static_assert(max_body_bytes == mcp::max_message_bytes);

constexpr std::string_view session_header = "mcp-session-id";
constexpr std::size_t session_id_length = 32;
/// A session keeps the capabilities that its `initialize` names.
constexpr std::size_t max_initialize_bytes = 64 * kib;

tl::unexpected<Response> no_session(Status status, std::string reason) {
  const auto error = mcp::rpc_error(mcp::ErrorCode::invalid_request, std::move(reason));
  return tl::unexpected(json_response(status, mcp::make_response(nullptr, error)));
}

/// Keeps the session for as long as the client waits. Only in the stateless era does leaving cancel.
std::shared_ptr<McpReply> open_reply(const Request& request, std::unique_ptr<Responder> responder,
                                     const std::shared_ptr<mcp::Session>& session, mcp::Era era,
                                     Headers headers = {}) {
  Responder& connection = *responder;
  auto reply = std::make_shared<McpReply>(std::move(responder), era, std::move(headers));
  const bool takes_events = contains(request.header("accept").value_or(""), "text/event-stream");
  const auto gone = [session, era] {
    if (era == mcp::Era::stateless) session->cancel_all();
  };
  const auto silent = [weak = std::weak_ptr(reply), takes_events] {
    if (const auto open = weak.lock(); open && takes_events) open->keep_open();
  };
  connection.watch({gone, silent});
  return reply;
}

mcp::Send sender_to(std::shared_ptr<McpReply> reply) {
  return [reply = std::move(reply)](const Json& message) { reply->send(message); };
}

}  // namespace

McpEndpoint::~McpEndpoint() {
  for (const auto& weak : living_) {
    if (const auto session = weak.lock()) session->cancel_all();
  }
}

void McpEndpoint::handle(const Request& request, std::unique_ptr<Responder> responder) {
  if (request.method == "POST") {
    post(request, std::move(responder));
    return;
  }
  const auto id = request.header(session_header);
  if (!id || (request.method != "GET" && request.method != "DELETE")) {
    responder->respond(text_response(Status::method_not_allowed, "use POST; GET and DELETE need a session",
                                     {{"Allow", id ? "GET, POST, DELETE" : "POST"}}));
    return;
  }
  const auto session = named_session(*id);
  if (!session) {
    responder->respond(session.error());
  } else if (request.method == "GET") {
    const auto reply = open_reply(request, std::move(responder), *session, mcp::Era::handshake);
    dispatcher_.announce_changes(*session, sender_to(reply));
    reply->keep_open();
  } else {
    named_.erase(std::string(*id));
    (*session)->cancel_all();
    dispatcher_.end_input(*session);
    responder->respond({});
  }
}

void McpEndpoint::post(const Request& request, std::unique_ptr<Responder> responder) {
  auto message = decode_post(request);
  if (!message) {
    responder->respond(json_response(Status::bad_request, message.error()));
    return;
  }
  Headers headers;
  const auto session = session_for(request, *message, headers);
  if (!session) {
    responder->respond(session.error());
  } else if (message->kind == mcp::Message::Kind::request) {
    auto reply = open_reply(request, std::move(responder), *session, message->era, std::move(headers));
    dispatcher_.handle(std::move(*message), *session, sender_to(std::move(reply)));
  } else {
    dispatcher_.handle(std::move(*message), *session, [](const Json&) {});
    responder->respond({.status = Status::accepted});
  }
}

// A request without a session gets one to itself, so that no client's ids can reach another's calls.
tl::expected<McpEndpoint::SessionPtr, Response> McpEndpoint::session_for(const Request& request,
                                                                         const mcp::Message& message,
                                                                         Headers& headers) {
  if (message.era == mcp::Era::stateless) return new_session();
  if (message.method != "initialize" || message.kind != mcp::Message::Kind::request) {
    const auto id = request.header(session_header);
    return id ? named_session(*id) : new_session();
  }
  if (message.bytes > max_initialize_bytes)
    return no_session(Status::too_large, "`initialize` may be at most " + format_size(max_initialize_bytes));
  if (!make_room())
    return no_session(Status::unavailable, fmt::format("all {} sessions are in use", max_sessions));
  const std::string& id = headers["Mcp-Session-Id"] = random_id(session_id_length);
  return named_.emplace(id, NamedSession{new_session(), Clock::now()}).first->second.session;
}

tl::expected<McpEndpoint::SessionPtr, Response> McpEndpoint::named_session(std::string_view id) {
  const auto found = named_.find(id);
  if (found == named_.end()) return no_session(Status::not_found, "no such session; initialize again");
  found->second.used = Clock::now();
  return found->second.session;
}

McpEndpoint::SessionPtr McpEndpoint::new_session() {
  std::erase_if(living_, [](const auto& weak) { return weak.expired(); });
  auto session = std::make_shared<mcp::Session>();
  living_.push_back(session);
  return session;
}

// Few clients end their sessions, so the one unused for longest gives way. Calls and streams hold theirs.
bool McpEndpoint::make_room() {
  if (named_.size() < max_sessions) return true;
  auto oldest = named_.end();
  for (auto each = named_.begin(); each != named_.end(); ++each) {
    const bool is_idle = each->second.session.use_count() == 1;
    if (is_idle && (oldest == named_.end() || each->second.used < oldest->second.used)) oldest = each;
  }
  if (oldest == named_.end()) return false;
  named_.erase(oldest);
  return true;
}

}  // namespace opkit::web
