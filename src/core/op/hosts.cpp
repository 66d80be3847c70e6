#include "core/op/hosts.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace opkit {
namespace {

bool is_address_of(int family, const std::string& text) {
  in6_addr address{};
  return text.find('\0') == std::string::npos && inet_pton(family, text.c_str(), &address) == 1;
}

bool is_host_name(std::string_view name) {
  constexpr std::size_t longest_name = 253;
  constexpr std::size_t longest_label = 63;
  if (name.empty() || name.size() > longest_name || name.starts_with('.') || name.ends_with('.') ||
      contains(name, "..") ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string_view::npos) {
    return false;
  }
  const auto labels = split(name, '.');
  // Resolvers read 127.1 and 0x7f000001 as addresses.
  const auto last = labels.back();
  if (last.starts_with("0x") || last.find_first_not_of("0123456789") == std::string_view::npos) return false;
  return std::ranges::all_of(labels, [](std::string_view label) {
    return label.size() <= longest_label && !label.starts_with('-') && !label.ends_with('-');
  });
}

}  // namespace

std::optional<HostRule> parse_host_rule(std::string_view text) {
  HostRule rule;
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    rule.port = parse_number<std::uint16_t>(text.substr(colon + 1));
    if (rule.port.value_or(0) == 0) return std::nullopt;
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) {
    rule.host = lower_case(text.substr(1, text.size() - 2));
    return is_address_of(AF_INET6, rule.host) ? std::optional(rule) : std::nullopt;
  }
  rule.subdomains = text.starts_with("*.");
  if (rule.subdomains) text.remove_prefix(2);
  if (text.ends_with('.')) text.remove_suffix(1);
  rule.host = lower_case(text);
  if (is_host_name(rule.host) || (!rule.subdomains && is_address_of(AF_INET, rule.host))) return rule;
  return std::nullopt;
}

}  // namespace opkit
