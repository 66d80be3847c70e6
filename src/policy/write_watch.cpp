#include "policy/write_watch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/files.hpp"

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

}  // namespace

// git makes its own files, and would misread an empty one.
bool needs_placeholder(const PathGrant& grant) {
  return grant.access == Access::write && !link_status_of(grant.path) &&
         !contains(grant.spelled + '/', "/.git/");
}

Result<void> make_placeholder(const std::string& path, bool is_file) {
  if (auto made = make_folders(std::string(is_file ? parent_of(path) : path), 0777); !made || !is_file)
    return made;
  const Fd file = Fd::open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (!file && errno != EEXIST)
    return fail(Outcome::unavailable, fmt::format("cannot create {}: {}", path, error_text(errno)));
  // Any write moves this time, and a build tool takes the file for out of date.
  const std::array<timespec, 2> epoch{};
  if (file) futimens(file.get(), epoch.data());
  return {};
}

bool is_untouched_placeholder(const std::string& path) {
  const auto status = link_status_of(path);
  return status && status->st_size == 0 && status->st_mtim.tv_sec == 0;
}

Result<void> Placeholders::create(const Reach& reach) {
  for (const auto& grant : reach.paths) {
    if (!needs_placeholder(grant)) continue;
    if (auto made = make_placeholder(grant.path, grant.is_file); !made) return made;
    if (grant.is_file) files_.push_back(grant.path);
  }
  return {};
}

Placeholders::~Placeholders() {
  for (const auto& path : files_) {
    if (is_untouched_placeholder(path)) unlink(path.c_str());
  }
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
