#pragma once

#include <optional>
#include <string>
#include <vector>

namespace opkit {

struct Repository {
  std::string root;
  std::string git_dir;                ///< Empty where it is among the `unverified`.
  std::string common_dir;             ///< Differs from `git_dir` in a linked worktree.
  std::vector<std::string> borrowed;  ///< Folders of objects elsewhere, as `clone --shared` leaves.
  /// Places outside the tree that `.git` leads to, and that do not name this tree in turn. A confined command
  /// could have written such a pointer, so each needs a grant.
  std::vector<std::string> unverified;
};

/// The repository that holds `folder`, if git would take it for one. `granted` are real paths that the user
/// has allowed. Reads a few files and runs nothing.
std::optional<Repository> find_repository(const std::string& folder,
                                          const std::vector<std::string>& granted = {});

/// `folder` and those above it, up to the nearest repository's root. The list ends early at a `.git` file
/// that leads nowhere, and below a folder that users share, such as /tmp.
std::vector<std::string> enclosing_folders(const std::string& folder);

/// Whether its refs are in the reftable format, which only git reads.
bool has_reftable(const Repository& repository);

/// The commit that is checked out; nothing before the first one, or with a reftable.
std::optional<std::string> head_commit(const Repository& repository);

/// Where the submodule that keeps its data in `git_dir` is checked out; empty where it is not.
std::string submodule_tree(const std::string& git_dir);

}  // namespace opkit
