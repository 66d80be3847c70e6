#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "call/overlay_changes.hpp"

// What a tree of files holds, and what changed between two such states. Links are never followed.
namespace opkit {

/// Times and owners are no part of it.
struct FileState {
  mode_t mode = 0;          ///< Type and permissions; 0 where there is no such file.
  std::string fingerprint;  ///< Of a file's bytes, or a link's target.

  bool operator==(const FileState&) const = default;
};

/// By path.
using Snapshot = std::map<std::string, FileState>;

FileState state_of(const std::string& path);

/// Everything below `root`, by paths relative to it.
Snapshot snapshot_tree(const std::string& root);

/// Sorted by path. A folder that is added or deleted is listed only if nothing in it is.
std::vector<Change> compare_snapshots(const Snapshot& before, const Snapshot& after);

}  // namespace opkit
