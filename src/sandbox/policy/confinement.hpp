#pragma once

#include <string>

#include "sandbox/policy/resolved_grants.hpp"
#include "sandbox/policy/scan.hpp"
#include "sandbox/policy/tool_places.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

struct ConfinementOptions {
  TreeWatcher watcher;
  /// Else the policy itself must protect: what exists is read-only, and so is git's folder.
  bool brokered = true;
  std::string lasting;   ///< The shared sandbox's folders, which a call that holds a secret does not get.
  std::string loopback;  ///< The name by which the shared sandbox knows its own sockets.
};

struct Confinement {
  Policy policy;
  /// git's settings files that are hidden for a credential, with what may be shown of each.
  std::map<std::string, std::string> redacted;
  bool holds_secrets = false;  ///< A grant opens a hidden file.
  /// Without a broker: protected paths that the command could create, since no mount can guard those.
  Strings absent_protected;
  std::vector<FoundPlace> tool_places;
};

/// The defaults, plus the grants, less what is hidden or protected, as the disk is now.
/// `program` may be empty, to ask what opkit may read on a caller's behalf.
/// It fails where the disk cannot be read well enough to say what must be hidden.
Result<Confinement> confine(const Context& context, const ResolvedGrants& resolved_grants,
                            const Grants& grants, const std::string& program,
                            const ConfinementOptions& options = {});

/// The same in the broker's terms.
WriteRules write_rules_for(const Context& context, const ResolvedGrants& resolved_grants,
                           const Policy& policy, const Strings& scratch_folders);

}  // namespace opkit
