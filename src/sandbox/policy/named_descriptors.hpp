#pragma once

#include <vector>

#include "core/base/text.hpp"

namespace opkit {

/// The descriptors that this process has inherited and that a command line names by their paths, as a
/// shell does for `<(...)`. The standard streams are not among them.
struct NamedDescriptors {
  std::vector<int> passable;  ///< Pipes and files.
  std::vector<int> refused;   ///< A folder, a terminal or a socket would be a way out of the sandbox.
};

NamedDescriptors named_descriptors(const Strings& argv);

}  // namespace opkit
