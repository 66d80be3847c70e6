#pragma once

#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/store/context.hpp"

// What a user can do where the machine does not allow the full sandbox, or any.
namespace opkit {

/// A file of the system's settings, and the command that puts it into effect. Both need root.
struct SetupStep {
  std::string purpose;
  std::string file;
  std::string content;
  Strings load;
};

struct SetupFix {
  std::string advice;            ///< It spells the steps out too.
  std::vector<SetupStep> steps;  ///< None where opkit cannot do it.
};

/// What would let `program` make namespaces, going by this machine's settings under `root`.
SetupFix namespace_fix(const std::string& program, const std::string& root = "");
SetupFix landlock_fix(const Context& caller);

/// Through sudo, unless the caller is root. sudo may ask for a password at the terminal.
Result<void> take_step(const SetupStep& step);

}  // namespace opkit
