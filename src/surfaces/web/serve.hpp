#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "opkit/toolbox.hpp"
#include "surfaces/mcp/options.hpp"

namespace opkit::web {

inline constexpr std::uint16_t default_port = 7457;

/// How to reach a running server.
struct Entrance {
  std::string sign_in_url;  ///< The owner's secret is its fragment, which a browser never sends.
  std::string mcp_url;
  std::string token;
};

struct ServeOptions {
  std::uint16_t port = default_port;
  mcp::ServerOptions mcp;
  std::function<void(const Entrance&)> ready;
};

/// Serves until `stop`, which is only polled. Then it cancels the calls in flight and waits for them.
Result<void> serve(const Toolbox& toolbox, const ServeOptions& options, const std::stop_token& stop);

}  // namespace opkit::web
