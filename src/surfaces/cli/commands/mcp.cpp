#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/server_flags.hpp"
#include "surfaces/cli/signals.hpp"
#include "surfaces/mcp/stdio.hpp"

namespace opkit::cli {
namespace {

Result<Report> serve_on_stdio(Invocation& invocation) {
  return read_server_flags(invocation).map([&](const mcp::ServerOptions& options) {
    return Report{.done = serve_mcp_stdio(*invocation.toolbox(), stop_on_signals(), options)};
  });
}

}  // namespace

Command mcp_command() {
  return {.details = "An agent host starts this. It offers the declared ops only, and ends with its input.",
          .flags = server_flags(),
          .examples = {"opkit -C /path/to/project mcp"},
          .handler = serve_on_stdio};
}

}  // namespace opkit::cli
