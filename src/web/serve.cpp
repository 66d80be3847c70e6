#include "web/serve.hpp"

#include "base/text.hpp"
#include "web/guard.hpp"
#include "web/mcp_endpoint.hpp"

namespace opkit::web {
namespace {

void say_what_is_served(const Request& /*request*/, std::unique_ptr<Responder> responder) {
  responder->respond(text_response(Status::ok, "opkit serves MCP at /mcp"));
}

}  // namespace

Result<void> serve(const Toolbox& toolbox, const ServeOptions& options, const std::stop_token& stop) {
  const auto keys = make_keys();
  if (!keys) return fail(keys.error());
  const auto server = HttpServer::listen(options.port);
  if (!server) return fail(server.error());

  // After the server, because whatever holds a responder must end first.
  McpEndpoint endpoint(toolbox, options.mcp);
  std::vector<Route> routes{
      {"/mcp", Access::client, std::bind_front(&McpEndpoint::handle, &endpoint)},
      {"/", Access::anyone, say_what_is_served},
  };

  const std::string root = fmt::format("http://127.0.0.1:{}/", (*server)->port());
  options.ready({.sign_in_url = root + '#' + keys->owner, .mcp_url = root + "mcp", .token = keys->client});
  (*server)->run(guarded_router(*keys, std::move(routes)), stop);
  return {};
}

}  // namespace opkit::web
