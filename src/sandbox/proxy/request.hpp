#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sandbox/proxy/host_filter.hpp"

namespace opkit {

struct ProxyRequest {
  Destination destination;
  std::string forwarded_head;  ///< What the server gets first; empty for a CONNECT tunnel.
};

/// `head` is a request line and headers, up to and including the blank line.
std::optional<ProxyRequest> parse_proxy_request(std::string_view head);

}  // namespace opkit
