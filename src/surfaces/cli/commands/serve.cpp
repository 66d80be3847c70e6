#include "surfaces/web/serve.hpp"

#include "core/base/json.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/server_flags.hpp"
#include "surfaces/cli/signals.hpp"

namespace opkit::cli {
namespace {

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
