#include "surfaces/web/guard.hpp"

#include <sodium/utils.h>

#include <algorithm>
#include <cstdlib>

#include "core/base/digest.hpp"
#include "core/base/text.hpp"

namespace opkit::web {
namespace {

constexpr std::size_t key_length = 40;
constexpr std::size_t shortest_token = 16;

/// The port in `authority`, if that names this machine. Any port will do, since a tunnel changes it.
std::optional<std::uint16_t> loopback_port(std::string_view authority) {
  for (const std::string_view name : {"127.0.0.1", "localhost", "[::1]"}) {
    if (!authority.starts_with(name)) continue;
    const auto rest = authority.substr(name.size());
    if (rest.empty()) return 80;
    if (rest.front() == ':') return parse_number<std::uint16_t>(rest.substr(1));
  }
  return std::nullopt;
}

/// Empty unless a web page from elsewhere may have sent the request.
std::string_view source_flaw(const Request& request) {
  const auto port = loopback_port(lower_case(request.header("host").value_or("")));
  if (!port) return "Host must be 127.0.0.1 or localhost";
  constexpr std::string_view scheme = "http://";
  const auto origin = request.header("origin");
  if (origin && (!origin->starts_with(scheme) || loopback_port(origin->substr(scheme.size())) != port))
    return "Origin must be this server, or absent";
  return {};
}

// Comparing digests in constant time gives away neither the key nor its length.
bool bears(const Request& request, const std::string& key) {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view value = request.header("authorization").value_or("");
  if (lower_case(value.substr(0, scheme.size())) != scheme) return false;
  const std::string given = digest(trim(value.substr(scheme.size())));
  return sodium_memcmp(given.data(), digest(key).data(), given.size()) == 0;
}

const std::string& key_for(const Keys& keys, Access access) {
  if (access == Access::client) return keys.client;
  return access == Access::owner ? keys.owner : keys.session;
}

bool leads_to(std::string_view path, std::string_view pattern) {
  return pattern.ends_with('*') ? path.starts_with(pattern.substr(0, pattern.size() - 1)) : path == pattern;
}

}  // namespace

Result<Keys> make_keys() {
  Keys keys{random_id(key_length), random_id(key_length), random_id(key_length)};
  const char* const chosen = std::getenv("OPKIT_TOKEN");  // NOLINT(concurrency-mt-unsafe)
  if (chosen == nullptr) return keys;
  keys.client = trim(chosen);
  if (keys.client.size() < shortest_token ||
      !std::ranges::all_of(keys.client, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    return fail(Outcome::bad_config,
                fmt::format("OPKIT_TOKEN needs {} or more ASCII characters, without spaces", shortest_token),
                "make one with `openssl rand -hex 20`, or unset it for a random token");
  }
  return keys;
}

Router guarded_router(Keys keys, std::vector<Route> routes) {
  return [keys = std::move(keys),
          routes = std::move(routes)](const Request& request) -> tl::expected<Handler, Response> {
    if (const auto flaw = source_flaw(request); !flaw.empty())
      return tl::unexpected(text_response(Status::forbidden, std::string(flaw)));
    const auto route =
        std::ranges::find_if(routes, [&](const Route& each) { return leads_to(request.path, each.path); });
    if (route == routes.end())
      return tl::unexpected(text_response(Status::not_found, "nothing is here; MCP is at /mcp"));
    if (route->access == Access::anyone || bears(request, key_for(keys, route->access)))
      return route->handler;
    return tl::unexpected(text_response(Status::unauthorized,
                                        "send `Authorization: Bearer TOKEN`, as `serve` printed it",
                                        {{"WWW-Authenticate", "Bearer"}}));
  };
}

}  // namespace opkit::web
