#include "sandbox/proxy/name_query.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/op/hosts.hpp"

namespace opkit {

// RFC 1035, 4.1: a header, then the name as labels with their lengths, then the type.
std::optional<std::string> queried_host(std::string_view packet) {
  using namespace std::string_view_literals;
  constexpr std::size_t header_size = 12;
  if (packet.size() < header_size) return std::nullopt;
  packet.remove_prefix(header_size);
  std::string name;
  while (!packet.empty() && packet.front() != '\0') {
    const std::size_t length = static_cast<unsigned char>(packet.front());
    if (length >= packet.size()) return std::nullopt;
    name.append(packet.substr(1, length)).push_back('.');
    packet.remove_prefix(length + 1);
  }
  const bool asks_for_address = packet.starts_with("\0\0\x01"sv) || packet.starts_with("\0\0\x1C"sv);
  auto rule = asks_for_address ? parse_host_rule(name) : std::nullopt;
  return rule && !rule->subdomains ? std::optional(std::move(rule->host)) : std::nullopt;
}

std::string without_search_domain(std::string host, std::string_view settings) {
  std::string text = lower_case(settings);
  std::ranges::replace_if(text, [](char letter) { return letter == '\t' || letter == '\r'; }, ' ');
  for (const auto line : split(text, '\n')) {
    if (!line.starts_with("search ") && !line.starts_with("domain ")) continue;
    for (auto domain : split(line.substr(line.find(' ')), ' ')) {
      if (domain.ends_with('.')) domain.remove_suffix(1);
      if (domain.empty() || !host.ends_with(fmt::format(".{}", domain))) continue;
      std::string typed = host.substr(0, host.size() - domain.size() - 1);
      return contains(typed, ".") ? typed : host;
    }
  }
  return host;
}

}  // namespace opkit
