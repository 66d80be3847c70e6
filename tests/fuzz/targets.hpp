#pragma once

#include <cstdlib>
#include <map>
#include <string_view>

namespace opkit::fuzz {

using Targets = std::map<std::string_view, void (*)(std::string_view)>;

inline void require(bool holds) {
  if (!holds) std::abort();
}

Targets op_targets();
Targets workspace_targets();

}  // namespace opkit::fuzz
