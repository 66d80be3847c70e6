#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/op/hosts.hpp"

namespace opkit {

/// IPv6, or IPv4 in its mapped form.
using Address = std::array<std::uint8_t, 16>;

inline constexpr std::size_t ipv4_offset = 12;
inline constexpr Address ipv4_mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

std::optional<Address> parse_address(const std::string& text);
bool is_ipv4(const Address& address);
bool is_loopback(const Address& address);
/// Not loopback, link-local, private, multicast or otherwise special.
bool is_public(const Address& address);

struct Destination {
  std::string host;  ///< Lower case, without brackets or a final dot.
  std::uint16_t port = 0;

  [[nodiscard]] std::string text() const;
};

/// A host list. An entry without a port allows every port, and an empty list allows nothing.
class HostFilter {
 public:
  explicit HostFilter(const Strings& hosts);

  [[nodiscard]] bool allows_name(const Destination& destination) const;
  /// An allowed name may still lead into the user's own network. That takes the address itself on the list.
  [[nodiscard]] bool allows_address(const Destination& destination, const Address& address) const;
  /// Whether a plain connection may go there: the list has the address itself, or `localhost` for it.
  [[nodiscard]] bool forwards(const Address& address, std::uint16_t port) const;
  [[nodiscard]] bool names_loopback() const;

 private:
  std::vector<HostRule> rules_;
};

}  // namespace opkit
