#include "eval/copies.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <thread>

#include "base/files.hpp"
#include "base/paths.hpp"

namespace opkit::eval {
namespace {

// A link's stamp is empty.
void add_stamps(const std::string& root, const std::string& folder,
                std::map<std::string, std::string>& stamps) {
  for (const auto& entry : list_folder(folder)) {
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

bool is_gits_own(std::string_view name) { return is_within(name, ".git"); }

}  // namespace

Policy showing_all_of(const Site& site) {
  Policy policy;
  policy.paths[site.workspace] = Access::write;
  return policy;
}

Result<WorkspaceCopy> WorkspaceCopy::make(const Site& original, const Policy& shown,
                                          const WorkspaceCopy* spent) {
  const std::string temp = temp_root(original.variable("TMPDIR"));
  if (is_within(temp, original.workspace)) {
    return fail(Outcome::unavailable, "the temporary folder lies in the workspace that is to be copied",
                "set TMPDIR to a folder outside it");
  }
  auto folder = TempFolder::make("opkit-eval-", temp);
  if (!folder)
    return fail(Outcome::unavailable, folder.error().message, "set TMPDIR to a folder that you can write");
  WorkspaceCopy copy;
  copy.folder_ = std::move(*folder);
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
  std::erase_if(files, [](const auto& file) { return is_gits_own(file.first); });
  return files;
}

Snapshot WorkspaceCopy::snapshot_of_touched() const {
  const Stamps now = stamps_below(site_.workspace);
  Snapshot files;
  for (const auto& name : touched(now)) {
    if (!is_gits_own(name))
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
