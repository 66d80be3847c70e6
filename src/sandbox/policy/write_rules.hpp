#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/text.hpp"

// What a command may write. These are pure functions of real paths: the broker looks at the disk.
namespace opkit {

enum class Zone : std::uint8_t {
  hidden,
  read_only,
  scratch,  ///< The sandbox's own folders and the cache. Nothing there is saved for undo.
  granted,
};

enum class EntryKind : std::uint8_t { file, folder, link };

/// How a protected file's new content is checked.
enum class Guard : std::uint8_t {
  none,
  known_content,     ///< The user must have had it at that path.
  git_settings,      ///< Or else each changed key must be harmless.
  git_pointer,       ///< A `.git` file. Or else it must lead to a folder whose settings are protected.
  common_pointer,    ///< A worktree's `commondir`. Or else it must lead back to its repository.
  worktree_pointer,  ///< A worktree's `gitdir`, which git does not obey.
};

/// A grant of less than the workspace. Programs save such a path by renaming a draft beside it.
struct NarrowGrant {
  std::string path;
  bool is_folder = false;  ///< It exists, and is one.
};

struct WriteRules {
  std::string workspace;
  std::map<std::string, Zone, std::less<>> zones;  ///< The longest match wins; what matches none is hidden.
  std::vector<NarrowGrant> narrow_grants;
  Strings git_folders;  ///< Of the workspace's repository, whatever their names.
  Strings obeyed;       ///< Protected beside the usual names: hooks, included settings, and links' targets.
  Strings lifted;       ///< The write grants that go beyond the defaults.
};

enum class Permit : std::uint8_t {
  refused,
  scratch,
  granted,
  way_to_grant,  ///< It may be made as a folder, since a granted path lies below it.
};

/// A request to make a new entry, as far as that shows whether it is a draft.
struct Creation {
  EntryKind kind = EntryKind::file;
  bool is_private = false;  ///< Made as `mkstemp` and `mkdtemp` do it.
};

Zone zone_of(const WriteRules& rules, std::string_view path);
Permit permit_for(const WriteRules& rules, std::string_view path);
/// Whether a new entry, which is not granted, may exist until it is renamed onto a grant.
bool may_be_draft(const WriteRules& rules, std::string_view path, Creation creation);

/// The guard on such an entry at `path`, whatever the grants.
Guard guard_by_name(const WriteRules& rules, std::string_view path, EntryKind kind);
/// The same, less what a grant lifts.
Guard guard_of(const WriteRules& rules, std::string_view path, EntryKind kind);
/// Whether a folder of this name would stand in a protected file's way.
bool must_be_file(const WriteRules& rules, std::string_view path);

/// The part of `path` below the git folder that holds it: empty for that folder itself.
std::optional<std::string_view> within_git_folder(const WriteRules& rules, std::string_view path);
/// Whether writing this path can move or hide a ref of the workspace's repository.
bool holds_refs(const WriteRules& rules, std::string_view path);
/// Whether only git may remove it: a protected file outside git's own folders, or the workspace's `.git`
/// file.
bool is_removed_only_by_git(const WriteRules& rules, std::string_view path);

/// The grant that lets a command write a protected path.
std::string protected_root(const WriteRules& rules, std::string_view path);

}  // namespace opkit
