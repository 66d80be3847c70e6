#include "call/view/snapshot.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <filesystem>
#include <set>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

std::string fingerprint_of(const FileState& state) {
  if (state.fingerprint || !S_ISREG(state.status.st_mode)) return state.fingerprint.value_or("");
  const Fd file = Fd::open(state.source, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  std::string fingerprint;
  std::string block(64 * kib, '\0');
  for (ssize_t count = 0; (count = read(file.get(), block.data(), block.size())) != 0;) {
    // What cannot be read counts as changed whenever it was touched.
    if (count < 0) return fmt::format("unreadable since {}", change_time(state.status));
    fingerprint += digest({block.data(), static_cast<std::size_t>(count)});
    fingerprint = digest(fingerprint);
  }
  return fingerprint;
}

bool is_modified(const FileState& before, const FileState& after) {
  if (before.status.st_mode != after.status.st_mode) return true;
  if (after.is_folder() || after.is_untouched_since(before)) return false;
  return before.status.st_size != after.status.st_size || fingerprint_of(before) != fingerprint_of(after);
}

const FileState& state_in(const Snapshot& snapshot, const std::string& path) {
  static const FileState absent;
  const auto found = snapshot.find(path);
  return found != snapshot.end() ? found->second : absent;
}

bool has_entries(const Snapshot& snapshot, const std::string& folder) {
  const std::string inside = folder + '/';
  for (auto at = snapshot.lower_bound(inside); at != snapshot.end() && at->first.starts_with(inside); ++at) {
    if (at->second.exists()) return true;
  }
  return false;
}

}  // namespace

bool FileState::is_untouched_since(const FileState& earlier) const {
  // A time with no fraction suggests a file system that counts in seconds, where a change could keep it.
  return !earlier.fingerprint && status.st_ctim.tv_nsec != 0 && status.st_ino == earlier.status.st_ino &&
         change_time(status) == change_time(earlier.status);
}

void FileState::pin() { fingerprint = fingerprint_of(*this); }

Result<FileState> state_of(const std::string& path) {
  FileState state{.source = path};
  // No system call can name a path this long. It gets a type of its own, and always counts as changed.
  if (path.size() >= PATH_MAX) {
    state.status.st_mode = S_IFMT;
    state.fingerprint = random_id();
    return state;
  }
  const auto status = look_up(path);
  if (!status) return fail(status.error());
  state.status = status->value_or(FileStatus{});
  std::error_code error;
  if (S_ISLNK(state.status.st_mode)) state.fingerprint = std::filesystem::read_symlink(path, error).string();
  if (error) return fail(Outcome::unavailable, fmt::format("cannot read {}: {}", path, error.message()));
  return state;
}

Result<void> add_tree(Snapshot& snapshot, const std::string& root, const std::string& as,
                      ClosedFolders closed) {
  auto state = state_of(root);
  if (!state) return fail(state.error());
  snapshot[as] = std::move(*state);
  if (!snapshot[as].is_folder()) return {};
  if (closed == ClosedFolders::open && access(root.c_str(), R_OK | X_OK) != 0) chmod(root.c_str(), S_IRWXU);
  const auto entries = list_folder(root);
  if (!entries) return fail(entries.error());
  for (const auto& entry : *entries) {
    if (auto added = add_tree(snapshot, join_path(root, entry.name), join_path(as, entry.name), closed);
        !added)
      return added;
  }
  return {};
}

Result<Snapshot> pinned_tree(const std::string& root) {
  Snapshot snapshot;
  if (auto added = add_tree(snapshot, root, root, ClosedFolders::open); !added) return fail(added.error());
  for (auto& [path, state] : snapshot) state.pin();
  return snapshot;
}

std::vector<Change> compare_snapshots(const Snapshot& before, const Snapshot& after,
                                      TypeChanges type_changes) {
  std::set<std::string> paths;
  for (const auto* side : {&before, &after}) {
    for (const auto& [path, state] : *side) paths.insert(path);
  }
  std::vector<Change> changes;
  for (const auto& path : paths) {
    const FileState& then = state_in(before, path);
    const FileState& now = state_in(after, path);
    const bool is_split =
        type_changes == TypeChanges::deleted_and_added && then.is_folder() != now.is_folder();
    if (then.exists() && now.exists() && !is_split) {
      if (is_modified(then, now)) changes.push_back({path, ChangeKind::modified, then, now});
      continue;
    }
    if (now.exists() && !has_entries(after, path)) changes.push_back({path, ChangeKind::added, {}, now});
    if (then.exists() && !has_entries(before, path)) changes.push_back({path, ChangeKind::deleted, then, {}});
  }
  return changes;
}

}  // namespace opkit
