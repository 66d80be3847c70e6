#pragma once

#include "features/install/install.hpp"

// What each route would change. Nothing here writes to the workspace.
namespace opkit::install {

struct Plan {
  Installation installation;
  std::vector<Change> receipts;  ///< Files of the state folder.
};

Result<Plan> plan_server(const Host& host, const Context& context, const Catalog& catalog, bool absolute);
Result<Plan> plan_server_removal(const Host& host, const Context& context, const Catalog& catalog);

Result<Plan> plan_skill(const Host& host, const Context& context, const Catalog& catalog);
Result<Plan> plan_skill_removal(const Host& host, const Context& context);

}  // namespace opkit::install
