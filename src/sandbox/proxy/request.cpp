#include "sandbox/proxy/request.hpp"

#include <algorithm>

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
  const auto lines = split(head, '\n');
  const auto words = split(lines.empty() ? "" : trim(lines[0]), ' ');
  if (words.size() != 3 || !words[2].starts_with("HTTP/1.")) return std::nullopt;
  // A server might take a lone carriage return for the start of another header.
  const auto is_broken = [](std::string_view line) {
    return contains(trim(line), "\r") || contains(line, {"\0", 1});
  };
  if (std::ranges::any_of(lines, is_broken)) return std::nullopt;
  if (words[0] == "CONNECT") {
    auto destination = parse_authority(words[1], std::nullopt);
    return destination ? std::optional(ProxyRequest{std::move(*destination)}) : std::nullopt;
  }

  constexpr std::string_view scheme = "http://";
  constexpr std::uint16_t http_port = 80;
  if (!lower_case(words[1]).starts_with(scheme)) return std::nullopt;
  const auto rest = words[1].substr(scheme.size());
  const auto authority = rest.substr(0, rest.find_first_of("/?"));
  const auto path = rest.substr(authority.size());
  auto destination = parse_authority(authority, http_port);
  if (!destination) return std::nullopt;
  // One request a connection, since the next might be meant for another host.
  std::string forwarded = fmt::format("{} {}{} {}\r\nHost: {}\r\nConnection: close\r\n", words[0],
                                      path.starts_with('/') ? "" : "/", path, words[2], authority);
  for (std::size_t i = 1; i < lines.size(); ++i) {
    const std::string name = lower_case(trim(lines[i].substr(0, lines[i].find(':'))));
    if (name.empty() || name == "host" || name == "connection" || name == "keep-alive" ||
        name.starts_with("proxy-"))
      continue;
    forwarded.append(trim(lines[i])).append("\r\n");
  }
  return ProxyRequest{std::move(*destination), forwarded + "\r\n"};
}

}  // namespace opkit
