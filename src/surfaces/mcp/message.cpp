#include "surfaces/mcp/message.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/request_json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit::mcp {
namespace {

constexpr std::string_view revision_key = "io.modelcontextprotocol/protocolVersion";
constexpr std::string_view capabilities_key = "io.modelcontextprotocol/clientCapabilities";
constexpr std::string_view client_key = "io.modelcontextprotocol/clientInfo";

bool is_request_id(const Json& id) { return id.is_string() || id.is_number_integer(); }

/// Empty where `body` is a well-formed request or notification.
std::string_view envelope_flaw(const Json& body) {
  if (body.is_array()) return "only revision 2025-03-26 has batches; send each message on its own";
  if (text_member(body, "jsonrpc") != "2.0") return R"(a message must be an object with "jsonrpc": "2.0")";
  if (!member(body, "method").is_string()) return "`method` must be a string";
  if (body.contains("id") && !is_request_id(member(body, "id"))) return "`id` must be a string or an integer";
  const Json& params = member(body, "params");
  if (!params.is_null() && !params.is_object()) return "`params` must be an object";
  return {};
}

tl::expected<Era, RpcError> era_of(const Json& params, Era assumed) {
  const Json& meta = member(params, "_meta");
  const Json& revision = member(meta, revision_key);
  if (revision.is_null() && assumed == Era::handshake) return Era::handshake;
  if (!revision.is_string()) {
    return rpc_error(ErrorCode::invalid_params, fmt::format("`_meta` needs the string {}", revision_key));
  }
  const auto& name = revision.get_ref<const std::string&>();
  if (is_handshake_revision(name)) return Era::handshake;
  if (name != stateless_revision) return tl::unexpected(unsupported_revision(name));
  if (!member(meta, capabilities_key).is_object()) {
    return rpc_error(ErrorCode::invalid_params, fmt::format("`_meta` needs the object {}", capabilities_key));
  }
  return Era::stateless;
}

tl::unexpected<Json> rejection(const Json& id, RpcError error) {
  return tl::unexpected<Json>(make_response(id, tl::unexpected(std::move(error))));
}

tl::expected<Message, Json> message_from(Json body, std::size_t bytes, Era assumed) {
  Message message{.bytes = bytes};
  if (const Json& id = member(body, "id"); is_request_id(id)) message.id = id;
  if (!body.contains("method") && (body.contains("result") || body.contains("error"))) {
    message.kind = Message::Kind::response;
    message.params = member(body, "result");
    return message;
  }
  if (const auto flaw = envelope_flaw(body); !flaw.empty()) {
    return rejection(message.id, {ErrorCode::invalid_request, std::string(flaw)});
  }
  message.method = text_member(body, "method");
  if (const auto params = body.find("params"); params != body.end()) message.params = std::move(*params);
  if (message.id.is_null()) {
    message.kind = Message::Kind::notification;
    return message;
  }
  const auto era = era_of(message.params, assumed);
  if (!era) return rejection(message.id, era.error());
  message.era = *era;
  return message;
}

tl::expected<Message, Json> batched_message_from(Json body, std::size_t bytes) {
  if (body.is_array()) return rejection(nullptr, {ErrorCode::invalid_request, "a batch cannot hold a batch"});
  auto message = message_from(std::move(body), bytes, Era::handshake);
  if (!message || message->kind != Message::Kind::request) return message;
  if (message->method != "initialize" && message->era == Era::handshake) return message;
  return rejection(message->id, {ErrorCode::invalid_request, "this request cannot be part of a batch"});
}

}  // namespace

tl::expected<Message, Json> decode_message(std::string_view text, Era assumed) {
  auto body = parse_request_json(text);
  if (!body) return rejection(nullptr, {ErrorCode::parse, body.error().message});
  return message_from(std::move(*body), text.size(), assumed);
}

bool is_batch(std::string_view text, std::string_view revision) {
  return revision == batching_revision && trim(text.substr(mark_size(text))).starts_with('[');
}

tl::expected<Batch, Json> decode_batch(std::string_view text) {
  auto bodies = parse_request_json(text);
  if (!bodies) return rejection(nullptr, {ErrorCode::parse, bodies.error().message});
  if (bodies->empty() || bodies->size() > max_batch_messages) {
    return rejection(nullptr, {ErrorCode::invalid_request,
                               fmt::format("a batch holds 1 to {} messages", max_batch_messages)});
  }
  Batch batch;
  for (Json& body : *bodies)
    batch.push_back(batched_message_from(std::move(body), text.size() / bodies->size()));
  return batch;
}

const std::string& stated_revision(const Message& message) {
  return text_member(member(message.params, "_meta"), revision_key);
}

const Json& stated_capabilities(const Message& request) {
  return member(member(request.params, "_meta"), capabilities_key);
}

const std::string& stated_client(const Message& request) {
  return text_member(member(member(request.params, "_meta"), client_key), "name");
}

Json make_notification(std::string_view method, Json params) {
  return {{"jsonrpc", "2.0"}, {"method", method}, {"params", std::move(params)}};
}

Json make_response(const Json& id, Answer answer) {
  Json response = object_for(3);
  response["jsonrpc"] = "2.0";
  if (!id.is_null()) response["id"] = id;
  if (answer) {
    response["result"] = std::move(*answer);
    return response;
  }
  auto& [code, message, data] = answer.error();
  Json& error = response["error"];
  error["code"] = static_cast<int>(code);
  error["message"] = std::move(message);
  if (!data.is_null()) error["data"] = std::move(data);
  return response;
}

Json for_revision(Json response, std::string_view revision) {
  if (!revision.empty() && revision < "2025-11-25") response.emplace("id", nullptr);
  return response;
}

Json too_large_response() {
  return make_response(nullptr, rpc_error(ErrorCode::invalid_request,
                                          "a message may be at most " + format_size(max_message_bytes)));
}

bool is_handshake_revision(std::string_view revision) {
  return std::ranges::find(handshake_revisions, revision) != handshake_revisions.end();
}

Json supported_revisions() {
  Json revisions = Json::array({stateless_revision});
  for (const auto revision : handshake_revisions) revisions.push_back(revision);
  return revisions;
}

RpcError unsupported_revision(std::string_view name) {
  return {ErrorCode::unsupported_revision,
          "unsupported protocol version " + in_quotes(name),
          {{"supported", supported_revisions()}, {"requested", name}}};
}

}  // namespace opkit::mcp
