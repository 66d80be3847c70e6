#include "sandbox/proxy/request.hpp"

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <limits>

#include "core/base/scanning.hpp"

namespace opkit {
namespace {

std::optional<Destination> parse_authority(std::string_view authority,
                                           std::optional<std::uint16_t> default_port) {
  auto rule = parse_host_rule(authority);
  if (!rule || rule->subdomains || (!rule->port && !default_port)) return std::nullopt;
  return Destination{std::move(rule->host), rule->port.value_or(default_port.value_or(0))};
}

}  // namespace

std::optional<ProxyRequest> parse_proxy_request(std::string_view head) {
  namespace http = boost::beast::http;
  http::request_parser<http::empty_body> parser;
  parser.header_limit(max_request_head);
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());  // The body is relayed, not parsed.
  boost::system::error_code fault;
  parser.put(boost::asio::buffer(head), fault);
  if (fault || !parser.is_header_done()) return std::nullopt;
  const auto& request = parser.get();
  const std::string_view target = request.target();
  if (request.method() == http::verb::connect) {
    auto destination = parse_authority(target, std::nullopt);
    return destination ? std::optional(ProxyRequest{std::move(*destination)}) : std::nullopt;
  }

  constexpr std::string_view scheme = "http://";
  constexpr std::uint16_t http_port = 80;
  if (!lower_case(target).starts_with(scheme)) return std::nullopt;
  const auto rest = target.substr(scheme.size());
  const auto authority = rest.substr(0, rest.find_first_of("/?"));
  const auto path = rest.substr(authority.size());
  auto destination = parse_authority(authority, http_port);
  if (!destination) return std::nullopt;
  // One request a connection, since the next might be meant for another host.
  std::string forwarded = fmt::format(
      "{} {}{} HTTP/1.{}\r\nHost: {}\r\nConnection: close\r\n", std::string_view(request.method_string()),
      path.starts_with('/') ? "" : "/", path, request.version() % 10, authority);
  for (const auto& field : request) {
    const std::string name = lower_case(field.name_string());
    if (!is_one_of(name, {"host", "connection", "keep-alive"}) && !name.starts_with("proxy-"))
      forwarded.append(field.name_string()).append(": ").append(field.value()).append("\r\n");
  }
  return ProxyRequest{std::move(*destination), forwarded + "\r\n"};
}

}  // namespace opkit
