#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/units.hpp"
#include "sandbox/proxy/host_filter.hpp"

namespace opkit {

inline constexpr std::size_t max_request_head = 64 * kib;

struct ProxyRequest {
  Destination destination;
  std::string forwarded_head;  ///< What the server gets first; empty for a CONNECT tunnel.
};

/// `head` is a request line and headers, up to and including the blank line.
std::optional<ProxyRequest> parse_proxy_request(std::string_view head);

}  // namespace opkit
