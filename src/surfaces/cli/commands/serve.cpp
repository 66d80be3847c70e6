#include "surfaces/web/serve.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "core/store/context.hpp"
#include "features/install/restored_variables.hpp"
#include "surfaces/cli/command.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/mcp/options.hpp"
#include "surfaces/mcp/stdio.hpp"
#include "surfaces/web/approvals.hpp"

namespace opkit::cli {
namespace {

// What `mcp` and `serve` share.

Flags server_flags() {
  return {
      {"--detach-after", "DURATION", "A call still running after this long becomes a job (default 45s)"},
      {"--approval-timeout", "DURATION", "How long a destructive call waits on an open page (default 45s)"}};
}

// Also fails where the workspace's ops cannot be read, which a server should say at its start.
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

Result<Report> serve_on_stdio(Invocation& invocation) {
  install::restore_variables();
  return read_server_flags(invocation).map([&](const mcp::ServerOptions& options) {
    return Report{.done = serve_mcp_stdio(*invocation.toolbox(), stop_on_signals(), options)};
  });
}

Result<std::uint16_t> parse_port(std::string_view text) {
  if (const auto port = parse_number<std::uint16_t>(text)) return *port;
  return fail(Outcome::invalid, in_quotes(text) + " is not a port", "give a number from 0 to 65535");
}

std::string ready_text(const web::Entrance& entrance, bool as_json) {
  if (!as_json) {
    return fmt::format("Open:  {}\nMCP:   {}\nToken: {}\n", entrance.sign_in_url, entrance.mcp_url,
                       entrance.token);
  }
  CallResult result = Report::of({{"mcp_url", entrance.mcp_url}}, {}).result;
  result.op = "serve";
  Json line = result.to_json();
  line["url"] = entrance.sign_in_url;
  line["token"] = entrance.token;
  return dump_json(line) + '\n';
}

Result<Report> serve_on_http(Invocation& invocation) {
  const auto mcp_options = read_server_flags(invocation);
  if (!mcp_options) return fail(mcp_options.error());
  web::ServeOptions options{.mcp = *mcp_options};
  options.ready = [&](const web::Entrance& entrance) {
    print(Stream::out, ready_text(entrance, invocation.line.has("--json")));
  };
  return read_value(invocation.line, "--port", parse_port, options.port)
      .and_then([&] { return web::serve(*invocation.toolbox(), options, stop_on_signals()); })
      .map([] { return Report{.done = traits(Outcome::ok).exit_code}; });
}

}  // namespace

Command mcp_command() {
  return {.details = "An agent host starts this. It offers the declared ops only, and ends with its input.",
          .flags = server_flags(),
          .examples = {"opkit -C /path/to/project mcp"},
          .handler = serve_on_stdio};
}

Command serve_command() {
  Flags flags = server_flags();
  flags.insert(flags.begin(),
               {"--port", "N", fmt::format("The port; 0 picks a free one (default {})", web::default_port)});
  return {.details =
              "It listens on 127.0.0.1 until it is interrupted. /mcp needs the bearer token that it prints;\n"
              "set OPKIT_TOKEN to keep one token across starts.",
          .flags = std::move(flags),
          .examples = {"opkit serve", "opkit serve --port 0 --json"},
          .handler = serve_on_http};
}

}  // namespace opkit::cli
