#include "call/snapshot.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

std::string fingerprint_of_bytes(const std::string& path, const FileStatus& status) {
  const Fd file = Fd::open(path, O_RDONLY | O_NOFOLLOW);
  std::string fingerprint;
  std::string block(64 * kib, '\0');
  for (ssize_t count = 0; (count = read(file.get(), block.data(), block.size())) != 0;) {
    if (count < 0) return fmt::format("unreadable since {}", change_time(status));
    fingerprint += digest({block.data(), static_cast<std::size_t>(count)});
    fingerprint = digest(fingerprint);
  }
  return fingerprint;
}

void add_to_snapshot(const std::string& root, const std::string& folder, Snapshot& snapshot) {
  for (const auto& entry : readable_entries(folder)) {
    const std::string path = join_path(folder, entry.name);
    snapshot[relative_to(path, root)] = state_of(path);
    if (entry.type == EntryType::folder) add_to_snapshot(root, path, snapshot);
  }
}

FileState state_in(const Snapshot& snapshot, const std::string& path) {
  const auto found = snapshot.find(path);
  return found != snapshot.end() ? found->second : FileState{};
}

}  // namespace

FileState state_of(const std::string& path) {
  const auto status = link_status_of(path);
  if (!status) return {};
  FileState state{.mode = status->st_mode};
  std::error_code ignored;
  if (S_ISLNK(state.mode)) state.fingerprint = std::filesystem::read_symlink(path, ignored).string();
  if (S_ISREG(state.mode)) state.fingerprint = fingerprint_of_bytes(path, *status);
  return state;
}

Snapshot snapshot_tree(const std::string& root) {
  Snapshot snapshot;
  add_to_snapshot(root, root, snapshot);
  return snapshot;
}

std::vector<Change> compare_snapshots(const Snapshot& before, const Snapshot& after) {
  std::set<std::string> differing;
  for (const auto* side : {&before, &after}) {
    for (const auto& [path, state] : *side) {
      if (state_in(before, path) != state_in(after, path)) differing.insert(path);
    }
  }
  std::vector<Change> changes;
  for (const auto& path : differing) {
    const bool was_there = state_in(before, path).mode != 0;
    if (was_there && state_in(after, path).mode != 0) {
      changes.push_back({path, ChangeKind::modified});
      continue;
    }
    const auto next = differing.lower_bound(path + '/');
    if (next == differing.end() || !next->starts_with(path + '/'))
      changes.push_back({path, was_there ? ChangeKind::deleted : ChangeKind::added});
  }
  return changes;
}

}  // namespace opkit
