#pragma once

#include <optional>
#include <string>

#include "core/base/text.hpp"

namespace opkit {

/// What git's index says, less its cache of file times. `git status` rewrites that cache at will.
struct StagedFiles {
  Strings paths;       ///< Sorted.
  std::string digest;  ///< Of the paths with their modes, contents and stages.
};

/// Nothing where the file is missing, or no index of version 2 to 4.
std::optional<StagedFiles> read_git_index(const std::string& path);
/// Its digest alone, or "".
std::string staged_digest(const std::string& path);

}  // namespace opkit
