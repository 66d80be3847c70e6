#pragma once

#include <optional>
#include <string>

namespace opkit {

struct Repository {
  std::string root;
  std::string git_dir;     ///< Empty where `.git` points at something that does not point back.
  std::string common_dir;  ///< Differs from `git_dir` in a linked worktree.
};

/// The repository that holds `folder`. Reads a few files and runs nothing.
std::optional<Repository> find_repository(const std::string& folder);

/// The commit that is checked out; nothing before the first one.
std::optional<std::string> head_commit(const Repository& repository);

/// Where the submodule that keeps its data in `git_dir` is checked out; empty where it is not.
std::string submodule_tree(const std::string& git_dir);

}  // namespace opkit
