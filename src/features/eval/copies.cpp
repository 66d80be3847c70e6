#include "features/eval/copies.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/op/names.hpp"

namespace opkit::eval {
namespace {

constexpr std::string_view copy_prefix = "opkit-eval-";

// A link's stamp is empty.
void add_stamps(const std::string& root, const std::string& folder,
                std::map<std::string, std::string>& stamps) {
  for (const auto& entry : readable_entries(folder)) {
    const std::string path = join_path(folder, entry.name);
    const auto status = entry.type == EntryType::link ? std::nullopt : link_status_of(path);
    stamps[relative_to(path, root)] =
        status ? fmt::format("{}.{}", status->st_ino, change_time(*status)) : "";
    if (entry.type == EntryType::folder) add_stamps(root, path, stamps);
  }
}

std::map<std::string, std::string> stamps_below(const std::string& root) {
  std::map<std::string, std::string> stamps;
  add_stamps(root, root, stamps);
  return stamps;
}

// The file clock is coarse, so until it has moved on a change could keep its file's stamp.
void await_file_clock(const std::string& folder) {
  utimensat(AT_FDCWD, folder.c_str(), nullptr, 0);
  for (const auto status = status_of(folder); status && !has_settled(*status);)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

// What git may write even while it only reads, such as the index, and what means nothing without a ref.
bool is_gits_bookkeeping(std::string_view name) {
  const auto parts = split(name, '/');
  auto part = std::ranges::find(parts, ".git");
  if (part == parts.end() || part + 1 == parts.end()) return false;
  // A submodule's data lies some levels down.
  for (++part; part != parts.end() && !is_among(*part, "logs objects"); ++part) {
    if (is_among(*part, "HEAD refs packed-refs reftable config config.worktree info hooks")) return false;
  }
  return true;
}

// Made once the folder is locked. It also tells a copy from a folder that is only named like one.
std::string mark_of(const std::string& folder) { return join_path(folder, name_of(folder)) + ".copy"; }

Fd open_to_lock(const std::string& folder) { return Fd::open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW); }

}  // namespace

Policy showing_all_of(const Site& site) {
  Policy policy;
  policy.paths[site.workspace] = Access::write;
  return policy;
}

void remove_abandoned_copies(const Site& site) {
  const std::string temp = temp_root(site.variable("TMPDIR"));
  for (const auto& entry : readable_entries(temp)) {
    if (!entry.name.starts_with(copy_prefix)) continue;
    const std::string path = join_path(temp, entry.name);
    const Fd folder = open_to_lock(path);
    FileStatus status{};
    if (!folder || fstat(folder.get(), &status) != 0 || status.st_uid != geteuid()) continue;
    if (exists(mark_of(path)) && !is_within(site.workspace, path) &&
        flock(folder.get(), LOCK_EX | LOCK_NB) == 0)
      remove_tree(path);
  }
}

Result<WorkspaceCopy> WorkspaceCopy::make(const Site& original, const Policy& shown,
                                          const WorkspaceCopy* spent) {
  const std::string temp = temp_root(original.variable("TMPDIR"));
  if (is_within(temp, original.workspace)) {
    return fail(Outcome::unavailable, "the temporary folder lies in the workspace that is to be copied",
                "set TMPDIR to a folder outside it");
  }
  auto folder = TempFolder::make(copy_prefix, temp);
  if (!folder)
    return fail(Outcome::unavailable, folder.error().message, "set TMPDIR to a folder that you can write");
  WorkspaceCopy copy;
  copy.folder_ = std::move(*folder);
  copy.lock_ = open_to_lock(copy.folder_.path());
  if (flock(copy.lock_.get(), LOCK_EX) == 0) Fd::open(mark_of(copy.folder_.path()), O_WRONLY | O_CREAT);
  copy.original_ = original.workspace;
  copy.site_ = original;
  copy.site_.start = copy.site_.workspace = join_path(copy.folder_.path(), name_of(original.workspace));
  const SpentCopy parts = spent == nullptr ? SpentCopy{}
                                           : SpentCopy{spent->site_.workspace,
                                                       spent->touched(stamps_below(spent->site_.workspace))};
  if (auto copied = copy_workspace(original.workspace, shown, copy.site_.workspace, parts); !copied) {
    return fail(copied.error().outcome, "each run needs a copy of the workspace: " + copied.error().message,
                "evaluate in a checkout without build output, with room in TMPDIR");
  }
  copy.stamps_ = stamps_below(copy.site_.workspace);
  await_file_clock(copy.folder_.path());
  return copy;
}

std::set<std::string> WorkspaceCopy::touched(const Stamps& now) const {
  std::set<std::string> names;
  for (const auto& [name, stamp] : now) {
    const auto earlier = stamps_.find(name);
    if (stamp.empty() || earlier == stamps_.end() || earlier->second != stamp) names.insert(name);
  }
  for (const auto& [name, stamp] : stamps_) {
    if (!now.contains(name)) names.insert(name);
  }
  return names;
}

Snapshot WorkspaceCopy::snapshot() const {
  Snapshot files = snapshot_tree(site_.workspace);
  std::erase_if(files, [](const auto& file) { return is_gits_bookkeeping(file.first); });
  for (auto& [name, state] : files) {
    if (S_ISLNK(state.mode) && is_within(state.fingerprint, site_.workspace))
      state.fingerprint.replace(0, site_.workspace.size(), original_);
  }
  return files;
}

Snapshot WorkspaceCopy::snapshot_of_touched() const {
  const Stamps now = stamps_below(site_.workspace);
  Snapshot files;
  for (const auto& name : touched(now)) {
    if (!is_gits_bookkeeping(name))
      files[name] = now.contains(name) ? state_of(join_path(site_.workspace, name)) : FileState{};
  }
  return files;
}

std::vector<Change> WorkspaceCopy::changes_since(Snapshot before) const {
  const Snapshot after = snapshot_of_touched();
  for (const auto& [name, state] : after) {
    if (stamps_.contains(name) && !before.contains(name)) before[name] = state_of(join_path(original_, name));
  }
  return compare_snapshots(before, after);
}

}  // namespace opkit::eval
