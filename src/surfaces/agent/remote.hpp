#pragma once

#include <string>

#include "core/store/context.hpp"
#include "surfaces/agent/wire.hpp"

namespace opkit::agent {

/// Where requests go, and with which key.
struct Address {
  std::string url;
  std::string host;
  bool loopback = false;
  std::string key_name;
  std::string key;  ///< Empty where none is sent.
};

/// Refuses to send a key where others could read it, and sends a vendor's own to no other company.
Result<Address> find_address(const Endpoint& endpoint, const Wire& wire, const Context& context);

}  // namespace opkit::agent
