#include "surfaces/web/mcp_endpoint.hpp"

#include <sodium/utils.h>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "surfaces/mcp/batch.hpp"
#include "surfaces/mcp/tasks.hpp"

namespace opkit::web {
namespace {

constexpr std::string_view revision_header = "MCP-Protocol-Version";

/// Nothing where the value claims to be Base64 and is not.
std::optional<std::string> decoded_header(std::string_view value) {
  constexpr std::string_view opening = "=?base64?";
  constexpr std::string_view closing = "?=";
  if (!value.starts_with(opening) || !value.substr(opening.size()).ends_with(closing))
    return std::string(value);
  value = value.substr(opening.size(), value.size() - opening.size() - closing.size());
  std::vector<unsigned char> bytes(value.size() + 1);
  std::size_t size = 0;
  if (sodium_base642bin(bytes.data(), bytes.size(), value.data(), value.size(), nullptr, &size, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0)
    return std::nullopt;
  bytes.resize(size);
  return std::string(bytes.begin(), bytes.end());
}

using Agreement = tl::expected<void, mcp::RpcError>;

Agreement repeats(const Request& request, std::string_view header, std::string_view in_body, bool required) {
  const auto value = request.header(lower_case(header));
  if (value ? decoded_header(*value) == in_body : !required) return {};
  return mcp::rpc_error(mcp::ErrorCode::header_mismatch,
                        fmt::format("the header {} must be {}, as in the body", header, in_quotes(in_body)));
}

Agreement check_revision(const Request& request, const mcp::Message& message) {
  if (const auto& stated = mcp::stated_revision(message); !stated.empty())
    return repeats(request, revision_header, stated, message.era == mcp::Era::stateless);
  const auto named = request.header(lower_case(revision_header));
  if (!named || *named == mcp::stateless_revision || mcp::is_handshake_revision(*named)) return {};
  return tl::unexpected(mcp::unsupported_revision(*named));
}

Agreement check_headers(const Request& request, const mcp::Message& message) {
  if (auto agreed = check_revision(request, message); !agreed) return agreed;
  if (message.kind == mcp::Message::Kind::response) return {};
  const bool required = message.era == mcp::Era::stateless;
  if (auto agreed = repeats(request, "Mcp-Method", message.method, required); !agreed) return agreed;
  const bool about_task = mcp::is_task_request(message);
  const bool reads = message.method == "resources/read";
  const char* key = reads ? "uri" : "name";
  const Json& name = member(message.params, about_task ? "taskId" : key);
  if (!name.is_string() || (!about_task && !reads && message.method != "tools/call")) return {};
  return repeats(request, "Mcp-Name", name.get_ref<const std::string&>(), required);
}

// The message in the body, if MCP's headers agree with it. On failure, the error response to send.
tl::expected<mcp::Message, Json> decode_post(const Request& request) {
  const bool stateless = request.header(lower_case(revision_header)) == mcp::stateless_revision;
  auto message = mcp::decode_message(request.body, stateless ? mcp::Era::stateless : mcp::Era::handshake);
  Agreement agreed;
  if (message) {
    agreed = check_headers(request, *message);
  } else if (const Json& asked = member(member(member(message.error(), "error"), "data"), "requested");
             asked.is_string()) {
    // A disagreement about the revision comes before the question whether it is supported.
    agreed = repeats(request, revision_header, asked.get_ref<const std::string&>(), false);
  }
  if (agreed) return message;
  const Json& id = message ? message->id : member(message.error(), "id");
  return tl::unexpected<Json>(mcp::make_response(id, tl::unexpected(agreed.error())));
}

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

// To a client of the older revisions, 404 would mean that its session is over.
Status status_for(const Json& response, mcp::Era era) {
  if (era == mcp::Era::handshake) return Status::ok;
  const Json& code = member(member(response, "error"), "code");
  if (code == static_cast<int>(mcp::ErrorCode::unknown_method)) return Status::not_found;
  return code == static_cast<int>(mcp::ErrorCode::missing_capability) ? Status::bad_request : Status::ok;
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

static_assert(max_body_bytes == mcp::max_message_bytes);

constexpr std::string_view session_header = "mcp-session-id";
constexpr std::size_t session_id_length = 32;
/// A session keeps the capabilities that its `initialize` names.
constexpr std::size_t max_initialize_bytes = 64 * kib;

tl::unexpected<Response> no_session(Status status, std::string reason, const Json& id,
                                    std::string_view revision = {}) {
  const auto error = mcp::rpc_error(mcp::ErrorCode::invalid_request, std::move(reason));
  return tl::unexpected(json_response(status, mcp::for_revision(mcp::make_response(id, error), revision)));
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
  const auto session = named_session(*id, revision_of(request));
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
  const std::string revision = revision_of(request);
  if (mcp::is_batch(request.body, revision)) {
    post_batch(request, std::move(responder));
    return;
  }
  auto message = decode_post(request);
  if (!message) {
    responder->respond(json_response(Status::bad_request, mcp::for_revision(message.error(), revision)));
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

void McpEndpoint::post_batch(const Request& request, std::unique_ptr<Responder> responder) {
  auto batch = mcp::decode_batch(request.body);
  if (!batch) {
    responder->respond(
        json_response(Status::bad_request, mcp::for_revision(batch.error(), mcp::batching_revision)));
    return;
  }
  const auto id = request.header(session_header);
  const auto session = id ? named_session(*id, mcp::batching_revision) : new_session();
  if (!session) {
    responder->respond(session.error());
    return;
  }
  const auto handle = [&](mcp::Message message, const mcp::Send& send) {
    dispatcher_.handle(std::move(message), *session, send);
  };
  if (mcp::needs_answer(*batch)) {
    const auto reply = open_reply(request, std::move(responder), *session, mcp::Era::handshake);
    mcp::answer_batch(std::move(*batch), sender_to(reply), handle);
  } else {
    mcp::answer_batch(std::move(*batch), [](const Json&) {}, handle);
    responder->respond({.status = Status::accepted});
  }
}

std::string McpEndpoint::revision_of(const Request& request) const {
  const auto named = named_.find(request.header(session_header).value_or(""));
  if (named != named_.end()) return named->second.session->revision();
  return std::string(request.header(lower_case(revision_header)).value_or(mcp::batching_revision));
}

// A request without a session gets one to itself, so that no client's ids can reach another's calls.
tl::expected<McpEndpoint::SessionPtr, Response> McpEndpoint::session_for(const Request& request,
                                                                         const mcp::Message& message,
                                                                         Headers& headers) {
  if (message.era == mcp::Era::stateless) return new_session();
  if (message.method != "initialize" || message.kind != mcp::Message::Kind::request) {
    const auto id = request.header(session_header);
    return id ? named_session(*id, revision_of(request)) : new_session();
  }
  if (message.bytes > max_initialize_bytes)
    return no_session(Status::too_large, "`initialize` may be at most " + format_size(max_initialize_bytes),
                      message.id);
  if (!make_room())
    return no_session(Status::unavailable, fmt::format("all {} sessions are in use", max_sessions),
                      message.id);
  const std::string& id = headers["Mcp-Session-Id"] = random_id(session_id_length);
  return named_.emplace(id, NamedSession{new_session(), Clock::now()}).first->second.session;
}

tl::expected<McpEndpoint::SessionPtr, Response> McpEndpoint::named_session(std::string_view id,
                                                                           std::string_view revision) {
  const auto found = named_.find(id);
  if (found == named_.end())
    return no_session(Status::not_found, "no such session; initialize again", nullptr, revision);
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
