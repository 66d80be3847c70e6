#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/files.hpp"
#include "opkit/call.hpp"

// What a tree of files holds, and what changed between two such states. Links are never followed.
namespace opkit {

/// A file's bytes are read only when its type, mode and size cannot tell whether it has changed.
struct FileState {
  FileStatus status{};  ///< All zero where there is no such file.
  std::string source;   ///< Where its bytes can be read.
  /// A link's target. For a file it is a digest, once `pin` has made the state independent of `source`.
  std::optional<std::string> fingerprint;

  [[nodiscard]] bool exists() const { return status.st_mode != 0; }
  [[nodiscard]] bool is_folder() const { return S_ISDIR(status.st_mode); }
  /// Whether inode and change time show that nothing has touched it since `earlier`, which is not pinned.
  [[nodiscard]] bool is_untouched_since(const FileState& earlier) const;
  void pin();
};

/// By absolute path.
using Snapshot = std::map<std::string, FileState>;

struct Change {
  std::string path;
  ChangeKind kind;
  FileState before;
  FileState after;
};

Result<FileState> state_of(const std::string& path);

enum class ClosedFolders : std::uint8_t {
  fail,
  open,  ///< Make them readable. Only for a tree that opkit will throw away.
};

/// Adds `root` and all below it, each under the path that it would have if `root` were `as`.
Result<void> add_tree(Snapshot& snapshot, const std::string& root, const std::string& as,
                      ClosedFolders closed);

/// A throwaway tree, with every state pinned.
Result<Snapshot> pinned_tree(const std::string& root);

/// How to list a path that was a file and is now a folder, or the reverse.
enum class TypeChanges : std::uint8_t {
  modified,
  deleted_and_added,  ///< As a diff needs it, to show the file's lines.
};

/// What differs in content, type or mode, sorted by path; times and owners do not count. A folder that is
/// added or deleted is listed only if it is empty.
std::vector<Change> compare_snapshots(const Snapshot& before, const Snapshot& after,
                                      TypeChanges type_changes = TypeChanges::modified);

}  // namespace opkit
