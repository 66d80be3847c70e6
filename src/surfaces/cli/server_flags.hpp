#pragma once

#include "surfaces/cli/command.hpp"
#include "surfaces/mcp/options.hpp"

// What `mcp` and `serve` share.
namespace opkit::cli {

Flags server_flags();

/// Also fails where the workspace's ops cannot be read, which a server should say at its start.
Result<mcp::ServerOptions> read_server_flags(Invocation& invocation);

}  // namespace opkit::cli
