#include "surfaces/web/mcp_headers.hpp"

#include <sodium/utils.h>

#include <vector>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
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
  const Json& name = member(message.params, about_task ? "taskId" : "name");
  if (!name.is_string() || (!about_task && message.method != "tools/call")) return {};
  return repeats(request, "Mcp-Name", name.get_ref<const std::string&>(), required);
}

}  // namespace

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

}  // namespace opkit::web
