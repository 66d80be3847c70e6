#include "cli/server_flags.hpp"

#include "base/units.hpp"
#include "store/site.hpp"

namespace opkit::cli {

Flags server_flags() {
  return {{"--detach-after", "DURATION", "A call still running after this long becomes a job (default 45s)"}};
}

Result<mcp::ServerOptions> read_server_flags(Invocation& invocation) {
  if (const auto catalog = invocation.catalog(); !catalog) return fail(catalog.error());
  mcp::ServerOptions options{.jobs = !invocation.speaker.embeds,
                             .records = invocation.toolbox()->site().keeps_records,
                             .version = invocation.speaker.version};
  return read_value(invocation.line, "--detach-after", parse_duration, options.detach_after).map([&] {
    return options;
  });
}

}  // namespace opkit::cli
