#pragma once

#include <functional>
#include <optional>
#include <string>

#include "call/toolbox.hpp"
#include "features/evidence/gates.hpp"

namespace opkit {

struct CheckRequest {
  Strings gates;  ///< Empty for all.
  std::optional<std::string> against;
  Strings keep;  ///< Paths to carry over to that revision, from the folder that the caller is in.
  /// Told of each step as it ends, one at a time.
  std::function<void(const std::string& line)> progress;
};

struct CheckReport {
  CallResult result;  ///< `data.gates` has each step's own result, and `data.tree` the content's digest.
  std::string text;
};

/// Runs the gates on the tree as it is, and stores the evidence. A tree that changes meanwhile makes
/// a pass `stale`, and evidence that cannot be stored makes it `unavailable`.
Result<CheckReport> check(const Toolbox& toolbox, const CheckRequest& request, const CallSettings& options);

/// The result of an earlier check: as it was, or `stale` if the tree's content has changed since it began.
CallResult as_of_now(const Toolbox& toolbox, CallResult result);

}  // namespace opkit
