#include "cli/commands/commands.hpp"
#include "cli/signals.hpp"
#include "mcp/stdio.hpp"

namespace opkit::cli {
namespace {

Result<Report> serve_on_stdio(Invocation& invocation) {
  // A server that cannot offer its ops says so where the host shows it: at the start.
  if (const auto catalog = invocation.catalog(); !catalog) return fail(catalog.error());
  return Report{.done = serve_mcp_stdio(*invocation.toolbox(), stop_on_signals())};
}

}  // namespace

Command mcp_command() {
  return {.details = "An agent host starts this. It offers the declared ops only, and ends with its input.",
          .examples = {"opkit -C /path/to/project mcp"},
          .handler = serve_on_stdio};
}

}  // namespace opkit::cli
