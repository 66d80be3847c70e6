#pragma once

#include <optional>
#include <string>

#include "sandbox/proxy/endpoint.hpp"

namespace opkit {

/// The part of the host's loopback that stands in for a sandbox's network namespace: 256 addresses in 127/8,
/// and abstract socket names that no one else has. A program's address is called shown, and the one behind it
/// real. Ports stay as they are.
class OwnLoopback {
 public:
  struct Claim {
    std::string name;
    Fd hold;  ///< While this is open, no other sandbox gets the same addresses.
  };

  static Claim claim();
  explicit OwnLoopback(std::string name);

  /// Nothing for an address that a sandbox does not have.
  [[nodiscard]] std::optional<Address> real(const Address& shown, bool is_ipv6_only = false) const;
  /// Any other address than its own stays as it is.
  [[nodiscard]] Address shown(const Address& real) const;
  [[nodiscard]] bool holds(const Address& real) const;
  /// Whether a socket at one of its addresses takes what is sent to another.
  [[nodiscard]] bool covers(const Address& bound, const Address& target) const;
  /// What a socket at this address is shown as once it has a peer.
  [[nodiscard]] Address shown_when_connected(const Address& real) const;
  /// One that no command's socket gets.
  [[nodiscard]] Address spare() const;

  /// The bytes of a `sockaddr_un`, which cannot be guessed from outside.
  [[nodiscard]] std::string abstract_address(std::string_view purpose, std::string_view subject) const;

 private:
  [[nodiscard]] Address at(std::uint8_t slot) const;

  std::string name_;
  Address first_ = ipv4_mapped;
};

}  // namespace opkit
