#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/signals.hpp"
#include "mcp/stdio.hpp"

namespace opkit::cli {
namespace {

Result<Report> serve_on_stdio(Invocation& invocation) {
  // A server that cannot offer its ops says so where the host shows it: at the start.
  if (const auto catalog = invocation.catalog(); !catalog) return fail(catalog.error());
  mcp::ServerOptions options{.jobs = true};
  return read_value(invocation.line, "--detach-after", parse_duration, options.detach_after).map([&] {
    return Report{.done = serve_mcp_stdio(*invocation.toolbox(), stop_on_signals(), options)};
  });
}

}  // namespace

Command mcp_command() {
  return {.details = "An agent host starts this. It offers the declared ops only, and ends with its input.",
          .flags = {{"--detach-after", "DURATION",
                     "A call still running after this long becomes a job (default 45s)"}},
          .examples = {"opkit -C /path/to/project mcp"},
          .handler = serve_on_stdio};
}

}  // namespace opkit::cli
