#pragma once

#include <stop_token>

#include "opkit/toolbox.hpp"
#include "surfaces/mcp/options.hpp"

namespace opkit {

/// Serves MCP on standard input and output, and gives the exit code. At the end of input it answers the
/// calls in flight; once `stop` is set or the client stops listening, it cancels them. `stop` is only
/// polled, so a signal handler may set it. Meanwhile, whatever else the process prints goes to stderr.
/// The caller ignores SIGPIPE.
int serve_mcp_stdio(const Toolbox& toolbox, std::stop_token stop, mcp::ServerOptions options = {});

}  // namespace opkit
