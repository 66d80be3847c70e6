#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace opkit {

/// One entry of a host list: `example.org`, `*.example.org`, `127.0.0.1:8080` or `[::1]:8080`.
struct HostRule {
  std::string host;  ///< Lower case, without brackets, `*.` or a final dot.
  bool subdomains = false;
  std::optional<std::uint16_t> port;
};

std::optional<HostRule> parse_host_rule(std::string_view text);

}  // namespace opkit
