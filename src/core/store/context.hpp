#pragma once

#include <functional>
#include <map>
#include <string>

#include "opkit/outcome.hpp"

namespace opkit {

using Environment = std::map<std::string, std::string, std::less<>>;

/// Where calls happen, and for whom. Paths are real paths. Immutable once made.
struct Context {
  std::string start;  ///< The folder that opkit acts as if started in.
  std::string workspace;
  std::string home;   ///< Empty where HOME is not set.
  std::string state;  ///< Empty where none can be named.
  std::string workspace_state;
  Environment environment;  ///< The caller's.
  bool keeps_records = true;
  std::string run_command = "opkit run";  ///< What a user types before an op's name.

  /// The caller's variable, or "".
  [[nodiscard]] std::string variable(std::string_view name) const;
};

/// Walks up from `folder` to the manifest, no further than the git root, and never into a shared folder.
Result<Context> locate_context(const std::string& folder);

/// Fails where there is no state folder, or where the workspace could reach into it.
Result<void> require_state(const Context& context);

}  // namespace opkit
