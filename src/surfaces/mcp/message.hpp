#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <vector>

#include "core/base/units.hpp"
#include "opkit/json.hpp"

// JSON-RPC messages and MCP's revisions. No I/O and no state.
namespace opkit::mcp {

inline constexpr std::size_t max_message_bytes = 16 * mib;

inline constexpr std::string_view stateless_revision = "2026-07-28";
/// The revisions that open with `initialize`, newest first.
inline constexpr std::array<std::string_view, 4> handshake_revisions{"2025-11-25", "2025-06-18", "2025-03-26",
                                                                     "2024-11-05"};
/// The only one that has batches.
inline constexpr std::string_view batching_revision = "2025-03-26";
inline constexpr std::size_t max_batch_messages = 1024;

enum class Era : std::uint8_t { handshake, stateless };

enum class ErrorCode : std::int16_t {
  parse = -32700,
  invalid_request = -32600,
  unknown_method = -32601,
  invalid_params = -32602,
  internal = -32603,
  header_mismatch = -32020,
  missing_capability = -32021,
  unsupported_revision = -32022,
};

struct RpcError {
  ErrorCode code;
  std::string message;
  Json data;
};

/// The result of a request, or why it has none.
using Answer = tl::expected<Json, RpcError>;

inline tl::unexpected<RpcError> rpc_error(ErrorCode code, std::string message, Json data = {}) {
  return tl::unexpected(RpcError{code, std::move(message), std::move(data)});
}

struct Message {
  enum class Kind : std::uint8_t { request, notification, response };

  Kind kind = Kind::request;
  Era era = Era::handshake;
  Json id;  ///< A string or an integer; null in a notification.
  std::string method;
  Json params;  ///< An object, or null. Of a response, its result.
  std::size_t bytes = 0;
};

/// Takes a message to the client. May be called on any thread, long after the request was handled.
using Send = std::function<void(const Json& message)>;

/// On failure, gives the error response to send. A request is stateless if its `_meta` says so, or if the
/// transport already knows that it must be (`assumed`).
tl::expected<Message, Json> decode_message(std::string_view text, Era assumed = Era::handshake);

/// Each is a message, or the error response for it.
using Batch = std::vector<tl::expected<Message, Json>>;

/// Whether `text` starts as a batch does, and a client of this revision may send one.
bool is_batch(std::string_view text, std::string_view revision);
/// On failure, gives the one error response for the whole of it.
tl::expected<Batch, Json> decode_batch(std::string_view text);

/// The revision that `_meta` names, or "".
const std::string& stated_revision(const Message& message);
/// What a stateless request says that its client can do.
const Json& stated_capabilities(const Message& request);
/// The name that a stateless request gives for its client, or "".
const std::string& stated_client(const Message& request);

Json make_notification(std::string_view method, Json params);
/// A null `id`, of a request that could not be read, is left out.
Json make_response(const Json& id, Answer answer);
/// Revisions before 2025-11-25 require an `id` in every response, and get JSON-RPC's null for an unknown one.
Json for_revision(Json response, std::string_view revision);
/// The response to a message over `max_message_bytes`.
Json too_large_response();

bool is_handshake_revision(std::string_view revision);
Json supported_revisions();
RpcError unsupported_revision(std::string_view name);

}  // namespace opkit::mcp
