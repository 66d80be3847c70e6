#include "sandbox/proxy/host_filter.hpp"

#include <arpa/inet.h>

#include <algorithm>

namespace opkit {
namespace {

struct Block {
  const char* start;
  std::size_t bits;
};

constexpr auto special_ipv4 = std::to_array<Block>({{"0.0.0.0", 8},
                                                    {"10.0.0.0", 8},
                                                    {"100.64.0.0", 10},
                                                    {"127.0.0.0", 8},
                                                    {"169.254.0.0", 16},
                                                    {"172.16.0.0", 12},
                                                    {"192.0.0.0", 24},
                                                    {"192.168.0.0", 16},
                                                    {"198.18.0.0", 15},
                                                    {"224.0.0.0", 3}});

bool in_block(const Address& address, const Block& block) {
  const Address start = parse_address(block.start).value_or(Address{});
  const std::size_t bits = block.bits + (is_ipv4(start) ? ipv4_offset * 8 : 0);
  for (std::size_t bit = 0; bit < bits; ++bit) {
    if (((address.at(bit / 8) ^ start.at(bit / 8)) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool covers_port(const HostRule& rule, const Destination& destination) {
  return !rule.port || rule.port == destination.port;
}

}  // namespace

std::optional<Address> parse_address(const std::string& text) {
  Address address = ipv4_mapped;
  if (inet_pton(AF_INET, text.c_str(), &address[ipv4_offset]) == 1 ||
      inet_pton(AF_INET6, text.c_str(), address.data()) == 1)
    return address;
  return std::nullopt;
}

bool is_ipv4(const Address& address) {
  return std::equal(address.begin(), address.begin() + ipv4_offset, ipv4_mapped.begin());
}

bool is_loopback(const Address& address) {
  return in_block(address, {"127.0.0.0", 8}) || in_block(address, {"::1", 128});
}

bool is_public(const Address& address) {
  if (is_ipv4(address))
    return std::ranges::none_of(special_ipv4, [&](const Block& block) { return in_block(address, block); });
  if (in_block(address, {"64:ff9b::", 96})) {  // NAT64 carries an IPv4 address.
    Address carried = address;
    std::copy_n(ipv4_mapped.begin(), ipv4_offset, carried.begin());
    return is_public(carried);
  }
  // 6to4 and Teredo tunnel to IPv4 addresses too.
  return in_block(address, {"2000::", 3}) && !in_block(address, {"2002::", 16}) &&
         !in_block(address, {"2001::", 32});
}

std::string Destination::text() const {
  return fmt::format(fmt::runtime(contains(host, ":") ? "[{}]:{}" : "{}:{}"), host, port);
}

HostFilter::HostFilter(const Strings& hosts) {
  for (const auto& host : hosts) {
    if (auto rule = parse_host_rule(host)) rules_.push_back(std::move(*rule));
  }
}

bool HostFilter::allows_name(const Destination& destination) const {
  const auto literal = parse_address(destination.host);
  return std::ranges::any_of(rules_, [&](const HostRule& rule) {
    if (!covers_port(rule, destination)) return false;
    if (literal) return !rule.subdomains && parse_address(rule.host) == literal;
    return rule.subdomains ? destination.host.ends_with('.' + rule.host) : destination.host == rule.host;
  });
}

bool HostFilter::allows_address(const Destination& destination, const Address& address) const {
  if (is_public(address) || (destination.host == "localhost" && is_loopback(address)))
    return allows_name(destination);
  return std::ranges::any_of(rules_, [&](const HostRule& rule) {
    return covers_port(rule, destination) && parse_address(rule.host) == address;
  });
}

bool HostFilter::forwards(const Address& address, std::uint16_t port) const {
  const bool is_localhost = address == parse_address("127.0.0.1") || address == parse_address("::1");
  return std::ranges::any_of(rules_, [&](const HostRule& rule) {
    if (rule.subdomains || !covers_port(rule, {.port = port})) return false;
    return rule.host == "localhost" ? is_localhost : parse_address(rule.host) == address;
  });
}

bool HostFilter::names_loopback() const {
  return std::ranges::any_of(rules_, [](const HostRule& rule) {
    const auto address = parse_address(rule.host);
    return rule.host == "localhost" || (address && is_loopback(*address));
  });
}

}  // namespace opkit
