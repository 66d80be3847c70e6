#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "surfaces/web/http.hpp"

namespace opkit::web {

/// Separate bearer tokens, so that an agent never holds one that speaks for the owner.
struct Keys {
  std::string client;
  std::string owner;    ///< In the sign-in link.
  std::string session;  ///< What a page gets for that, and keeps.
};

/// Random, but for a client's token that `OPKIT_TOKEN` gives.
Result<Keys> make_keys();

enum class Access : std::uint8_t { anyone, client, owner, session };

struct Route {
  std::string path;  ///< Exact, or a prefix if it ends in `*`.
  Access access = Access::session;
  Handler handler;
};

/// Checks Host and Origin, then takes the first route that matches and checks its token.
Router guarded_router(Keys keys, std::vector<Route> routes);

}  // namespace opkit::web
