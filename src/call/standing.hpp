#pragma once

#include <string>
#include <vector>

#include "call/plan.hpp"
#include "core/store/standing_grants.hpp"

// How standing grants join the owner's ad hoc commands. They only ever add, so one that cannot be used is
// left out, and the command still runs.
namespace opkit {

/// What `opkit allow` means for one call.
struct Standing {
  Request own;  ///< The call without them.
  StandingGrants applied;
  Strings notes;  ///< About those that were left out.
};

/// An ad hoc command with the workspace's standing grants: for `exec` and jobs, and nothing that opkit runs
/// by itself.
Request owners_request(const Context& context, const AdHocCommand& command);
Request owners_request(const Context& context, Request own);

/// Whether a command with these grants of its own gets standing writes. A read-only one may only read them.
bool takes_standing_writes(const Grants& own);

/// Fails if a standing path has been swapped for a link since the request was made.
Result<void> check_standing_targets(const Context& context, const Plan& plan);

/// For a plan whose sandbox could not be made: the same without some of its standing hosts, sockets and
/// ports, those that lose least first.
std::vector<Plan> with_fewer_connections(const Context& context, const Plan& plan, const Error& cause);

/// Why no call can have this grant now; empty if it can.
std::string obstacle_to(const Context& context, const StandingGrant& grant);
/// The rules for a flag of `exec`, for a grant that is no path.
Result<void> check_grant_value(const StandingGrant& grant);

std::string allow_flag(GrantKind kind);
/// Such as `--read '~/data' --host example.org`.
std::string allow_flags(const Context& context, const StandingGrants& grants);
/// By kind, with paths as a manifest spells them.
Json grants_json(const Context& context, const StandingGrants& grants);

}  // namespace opkit
