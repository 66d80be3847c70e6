#include "call/users_calls.hpp"

#include <algorithm>

#include "call/standing.hpp"

namespace opkit {

bool is_users_call(const Plan& plan) {
  if (!plan.standing || plan.op->name != "exec") return false;
  const Grants& own = plan.standing->own.op->grants;
  return own.network || !own.hosts.empty() || !own.secrets.empty() || !own.pass_env.empty() ||
         std::ranges::any_of(plan.resolved_grants.paths, [](const PathGrant& grant) {
           return grant.beyond_defaults && !grant.is_standing;
         });
}

}  // namespace opkit
