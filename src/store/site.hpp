#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "opkit/outcome.hpp"

namespace opkit {

using Environment = std::map<std::string, std::string, std::less<>>;

struct Repository {
  std::string root;
  std::string git_dir;     ///< Empty where `.git` points at something that does not point back.
  std::string common_dir;  ///< Differs from `git_dir` in a linked worktree.
};

/// Where calls happen, and for whom. Paths are real paths. Immutable once made.
struct Site {
  std::string start;  ///< The folder that opkit acts as if started in.
  std::string workspace;
  std::string home;   ///< Empty where HOME is not set.
  std::string state;  ///< Empty where none can be named.
  std::string workspace_state;
  Environment environment;  ///< The caller's.
  bool keeps_records = true;

  /// The caller's variable, or "".
  [[nodiscard]] std::string variable(std::string_view name) const;
};

/// Walks up from `folder` to the manifest, no further than the git root.
Result<Site> locate_site(const std::string& folder);

/// The repository that holds `folder`. Reads a few files and runs nothing.
std::optional<Repository> find_repository(const std::string& folder);

/// The commit that is checked out; nothing before the first one.
std::optional<std::string> head_commit(const Repository& repository);

}  // namespace opkit
