#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "call/result.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

struct Change {
  std::string path;
  ChangeKind kind;
  std::string copy;  ///< Where the new content lies; empty for a deletion.
};

/// Appends what an overlay holds that its folder does not: content, type or mode. A folder that is added
/// or deleted is listed only if it is empty.
void find_changes(const Overlay& overlay, std::vector<Change>& changes);

}  // namespace opkit
