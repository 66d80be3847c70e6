#pragma once

#include <string>

#include "core/store/site.hpp"

namespace opkit::doctor {

/// What would let `program` make namespaces, going by this machine's settings under `root`.
std::string namespace_fix(const std::string& program, const std::string& root = "");
std::string landlock_fix(const Site& caller);

}  // namespace opkit::doctor
