#pragma once

#include <string>

#include "core/store/context.hpp"

// What a user can do where the machine does not allow the full sandbox, or any.
namespace opkit {

/// What would let `program` make namespaces, going by this machine's settings under `root`.
std::string namespace_fix(const std::string& program, const std::string& root = "");
std::string landlock_fix(const Context& caller);

}  // namespace opkit
