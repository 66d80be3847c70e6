#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace opkit {

/// The host whose address a DNS query asks for, in lower case. Nothing for any other packet.
std::optional<std::string> queried_host(std::string_view packet);

/// A resolver also tries `example.org` with each search domain of its settings, resolv.conf, added.
std::string without_search_domain(std::string host, std::string_view settings);

}  // namespace opkit
