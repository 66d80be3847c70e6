#include "sandbox/proxy/own_loopback.hpp"

#include <algorithm>

#include "core/base/digest.hpp"

namespace opkit {
namespace {

constexpr std::uint8_t loopback_net = 127;

// The last byte of a real address. Below these, it is that of 127.0.0.x.
enum Slot : std::uint8_t {
  debian_host_slot = 249,  // 127.0.1.1
  ipv6_slot,
  any_ipv4_slot,
  any_ipv6_slot,
  any_slot,
  spare_slot,
};

constexpr Address in_loopback(std::uint8_t third, std::uint8_t last) {
  return {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, loopback_net, 0, third, last};
}

constexpr Address ipv6_loopback{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

}  // namespace

// Abstract names have the same scope as the loopback itself. Where none can be taken, chance has to do.
OwnLoopback::Claim OwnLoopback::claim() {
  constexpr std::size_t letters = 26;
  constexpr int most_tries = 100;
  for (int tries = 1;; ++tries) {
    Claim claim{random_id(letters), datagram_socket(AF_UNIX)};
    const std::string label = '\0' + ("opkit-loopback-" + IpEndpoint{OwnLoopback(claim.name).first_}.text());
    if (bind_address(claim.hold, unix_address(label)) != EADDRINUSE || tries == most_tries) return claim;
  }
}

OwnLoopback::OwnLoopback(std::string name) : name_(std::move(name)) {
  constexpr int hexadecimal = 16;
  constexpr unsigned seconds = 254;  // Programs use 127.0.x.x themselves.
  const auto number = std::stoul(digest(name_).substr(0, 6), nullptr, hexadecimal);
  first_ = in_loopback(static_cast<std::uint8_t>(number), 0);
  first_[ipv4_offset + 1] = static_cast<std::uint8_t>(1 + ((number >> 8U) % seconds));
}

Address OwnLoopback::at(std::uint8_t slot) const {
  Address address = first_;
  address.back() = slot;
  return address;
}

Address OwnLoopback::spare() const { return at(spare_slot); }

bool OwnLoopback::holds(const Address& real) const { return real == at(real.back()) && real != spare(); }

std::optional<Address> OwnLoopback::real(const Address& shown, bool is_ipv6_only) const {
  if (shown == Address{}) return at(is_ipv6_only ? any_ipv6_slot : any_slot);
  if (shown == ipv4_mapped) return at(any_ipv4_slot);
  if (shown == ipv6_loopback) return at(ipv6_slot);
  if (shown == in_loopback(1, 1)) return at(debian_host_slot);
  if (shown == in_loopback(0, shown.back()) && shown.back() < debian_host_slot) return at(shown.back());
  return holds(shown) ? std::optional(shown) : std::nullopt;
}

Address OwnLoopback::shown(const Address& real) const {
  if (!holds(real)) return real;
  switch (real.back()) {
    case debian_host_slot: return in_loopback(1, 1);
    case ipv6_slot: return ipv6_loopback;
    case any_ipv4_slot: return ipv4_mapped;
    case any_ipv6_slot:
    case any_slot: return {};
    default: return in_loopback(0, real.back());
  }
}

// Every client comes from 127.0.0.1.
Address OwnLoopback::shown_when_connected(const Address& real) const {
  if (real == at(any_ipv6_slot)) return ipv6_loopback;
  return real == at(any_slot) || real == at(any_ipv4_slot) ? in_loopback(0, 1) : shown(real);
}

bool OwnLoopback::covers(const Address& bound, const Address& target) const {
  if (!holds(bound) || !holds(target)) return false;
  if (bound == target || bound.back() == any_slot) return true;
  return bound.back() == any_ipv4_slot ? target.back() <= debian_host_slot
                                       : bound.back() == any_ipv6_slot && target.back() == ipv6_slot;
}

std::string OwnLoopback::abstract_address(std::string_view purpose, std::string_view subject) const {
  return unix_address('\0' + fmt::format("opkit-{}-{}", purpose, digest(name_ + std::string(subject))));
}

}  // namespace opkit
