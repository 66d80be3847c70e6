#include "surfaces/web/serve.hpp"

#include "core/base/text.hpp"
#include "surfaces/web/assets.hpp"
#include "surfaces/web/guard.hpp"
#include "surfaces/web/mcp_endpoint.hpp"
#include "surfaces/web/page_api.hpp"

namespace opkit::web {
namespace {

// Trusted types make the browser refuse to parse any string as markup.
constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

const char* media_type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

Route asset_route(const Asset& asset) {
  const auto send = [asset](const Request& /*request*/, std::unique_ptr<Responder> responder) {
    responder->respond({Status::ok,
                        {{"Content-Type", media_type_of(asset.name)},
                         {"Content-Security-Policy", content_policy},
                         {"Cross-Origin-Opener-Policy", "same-origin"},
                         {"Cross-Origin-Resource-Policy", "same-origin"},
                         {"Referrer-Policy", "same-origin"}},
                        std::string(asset.text)});
  };
  return {asset.name == "index.html" ? "/" : fmt::format("/{}", asset.name), Access::anyone, send};
}

}  // namespace

Result<void> serve(const Toolbox& toolbox, const ServeOptions& options, const std::stop_token& stop) {
  const auto keys = make_keys();
  if (!keys) return fail(keys.error());
  const auto server = HttpServer::listen(options.port);
  if (!server) return fail(server.error());

  // After the server, because whatever holds a responder must end first.
  McpEndpoint endpoint(toolbox, options.mcp);
  PageApi page(toolbox, options.mcp);
  std::vector<Route> routes = page.routes(keys->session);
  routes.insert(routes.begin(), {"/mcp", Access::client, std::bind_front(&McpEndpoint::handle, &endpoint)});
  for (const Asset& asset : page_assets()) routes.push_back(asset_route(asset));

  const std::string root = fmt::format("http://127.0.0.1:{}/", (*server)->port());
  options.ready({.sign_in_url = root + '#' + keys->owner, .mcp_url = root + "mcp", .token = keys->client});
  (*server)->run(guarded_router(*keys, std::move(routes)), stop);
  return {};
}

}  // namespace opkit::web
