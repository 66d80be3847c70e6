#include "sandbox/policy/quarantine.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "sandbox/policy/reach.hpp"

namespace opkit {
namespace {

bool move_across(const std::string& from, const std::string& to) {
  namespace fs = std::filesystem;
  if (!make_folders(std::string(parent_of(to)))) return false;
  if (rename(from.c_str(), to.c_str()) == 0) return true;
  std::error_code error;
  fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks, error);
  if (!error) remove_tree(from);
  return !error && !link_status_of(from);
}

// The command may have made a folder on the way a link. Then the link is its doing, and what it leads
// to is not.
std::string created_part(const std::string& path) {
  std::string part = path;
  while (real_path(std::string(parent_of(part))) != parent_of(part)) part = std::string(parent_of(part));
  return part;
}

// Such a folder may hold whole worktrees, so only its first entries are read.
std::string content_of(const std::string& path) {
  constexpr std::size_t most_entries = 256;
  std::string content;
  Strings paths{path};
  for (std::size_t at = 0; at < std::min(paths.size(), most_entries); ++at) {
    const auto status = link_status_of(paths[at]);
    if (!status) continue;
    std::error_code not_a_link;
    const std::string bytes = S_ISREG(status->st_mode)
                                  ? read_file(paths[at], mib).value_or("")
                                  : std::filesystem::read_symlink(paths[at], not_a_link).string();
    content += paths[at] + '\0' + digest(bytes);
    if (!S_ISDIR(status->st_mode)) continue;
    auto entries = readable_entries(paths[at]);
    std::ranges::sort(entries, {}, &FolderEntry::name);
    for (const auto& entry : entries) paths.push_back(join_path(paths[at], entry.name));
  }
  return content;
}

}  // namespace

void ProtectedPaths::glance() {
  if (!contents_.empty() || Clock::now() - start_ < std::chrono::milliseconds(10)) return;
  for (const auto& path : present_) contents_.push_back(content_of(path));
}

Strings ProtectedPaths::unguarded(const Child& child) const {
  Strings paths = absent_;
  for (std::size_t at = 0; at < present_.size(); ++at) {
    if (child.lost_guard(present_[at]) && (contents_.empty() || contents_[at] != content_of(present_[at])))
      paths.push_back(present_[at]);
  }
  return paths;
}

Strings quarantine(const Site& site, const Strings& absent_protected, const std::string& call_id) {
  Strings notes;
  for (const auto& expected : absent_protected) {
    if (!link_status_of(expected) && errno != EACCES) continue;
    const std::string path = created_part(expected);
    std::string kept =
        fmt::format("{}/quarantine/{}/{}-{}", site.workspace_state, call_id, notes.size() + 1, name_of(path));
    // The command owns these as much as opkit does, and may have locked them.
    const std::string folder(parent_of(path));
    if (const auto status = status_of(folder); status && (status->st_mode & S_IRWXU) != S_IRWXU)
      chmod(folder.c_str(), status->st_mode | S_IRWXU);
    if (!link_status_of(path)) continue;
    if (site.state.empty() || !move_across(path, kept)) {
      kept = path + ".quarantined-" + call_id;
      if (rename(path.c_str(), kept.c_str()) != 0) kept.clear();
    }
    notes.push_back(
        fmt::format("{} is protected, and was created while the command ran; {}", spell_path(site, expected),
                    kept.empty() ? "it could not be moved away, so remove it yourself"
                                 : "it was moved away; if it is yours: " + shell_words({"mv", kept, path})));
  }
  return notes;
}

}  // namespace opkit
