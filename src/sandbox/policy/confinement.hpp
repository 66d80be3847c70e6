#pragma once

#include <string>

#include "sandbox/policy/reach.hpp"
#include "sandbox/policy/scan.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

struct Confinement {
  Policy policy;
  /// Protected paths that the command could create, since they do not exist. No mount can guard those.
  Strings absent_protected;
  /// Those that it could create if someone removed them.
  Strings present_protected;
};

/// The defaults, plus the grants, less what is hidden or protected, as the disk is now.
/// `program` may be empty, to ask what opkit may read on a caller's behalf.
/// It fails where the disk cannot be read well enough to say what must be hidden.
Result<Confinement> confine(const Site& site, const Reach& reach, const Grants& grants,
                            const std::string& program, Scanning scanning = Scanning::once);

}  // namespace opkit
