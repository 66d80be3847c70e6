#include "surfaces/cli/server_flags.hpp"

#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/units.hpp"
#include "core/store/context.hpp"
#include "surfaces/web/approvals.hpp"

namespace opkit::cli {

Flags server_flags() {
  return {
      {"--detach-after", "DURATION", "A call still running after this long becomes a job (default 45s)"},
      {"--approval-timeout", "DURATION", "How long a destructive call waits on an open page (default 45s)"}};
}

Result<mcp::ServerOptions> read_server_flags(Invocation& invocation) {
  if (const auto catalog = invocation.catalog(); !catalog) return fail(catalog.error());
  mcp::ServerOptions options{.jobs = !invocation.speaker.embeds,
                             .records = context_of(*invocation.toolbox()).keeps_records,
                             .version = invocation.speaker.version};
  // As long as a host can be relied on to wait.
  Duration patience = options.detach_after;
  for (const auto& read :
       {read_value(invocation.line, "--detach-after", parse_duration, options.detach_after),
        read_value(invocation.line, "--approval-timeout", parse_duration, patience)}) {
    if (!read) return fail(read.error());
  }
  options.fallback_approver = [context = context_of(*invocation.toolbox()), patience](
                                  const Json& plan, const std::stop_token& stop) {
    return web::await_approval(context, {random_id(), "mcp", patience}, plan, stop);
  };
  return options;
}

}  // namespace opkit::cli
