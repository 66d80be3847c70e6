#include "call/overlay_changes.hpp"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/files.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

bool same_bytes(const std::string& one, const std::string& other) {
  const Fd first = Fd::open(one, O_RDONLY);
  const Fd second = Fd::open(other, O_RDONLY);
  std::string left(64 * kib, '\0');
  std::string right = left;
  for (ssize_t count = 1; count > 0;) {
    count = read(first.get(), left.data(), left.size());
    if (count < 0 || read(second.get(), right.data(), right.size()) != count || left != right) return false;
  }
  return true;
}

// Opening a file for writing copies it up, changed or not.
bool differs(const std::string& lower, const FileStatus& before, const std::string& upper,
             const FileStatus& after) {
  if (before.st_mode != after.st_mode || before.st_size != after.st_size) return true;
  std::error_code ignored;
  if (S_ISLNK(after.st_mode))
    return std::filesystem::read_symlink(lower, ignored) != std::filesystem::read_symlink(upper, ignored);
  return S_ISREG(after.st_mode) && !same_bytes(lower, upper);
}

bool is_opaque(const std::string& folder) {
  char mark = 0;
  return lgetxattr(folder.c_str(), "user.overlay.opaque", &mark, 1) == 1 && mark == 'y';
}

class ChangeFinder {
 public:
  explicit ChangeFinder(std::vector<Change>& changes) : changes_(changes) {}

  // `before` is unset where nothing was there. `replaced` says that a folder above was made anew: the old
  // one's entries are then gone without any marker.
  void compare(const std::string& lower, std::optional<FileStatus> before, const std::string& upper,
               bool replaced) {
    const auto after = link_status_of(upper);
    if (!after) {  // Too deep for a path to name, but a change all the same.
      changes_.push_back({lower, before ? ChangeKind::modified : ChangeKind::added});
      return;
    }
    const bool whiteout = S_ISCHR(after->st_mode) && after->st_rdev == 0;
    if (before && (whiteout || S_ISDIR(before->st_mode) != S_ISDIR(after->st_mode))) {
      deleted(lower, S_ISDIR(before->st_mode));
      before.reset();
    }
    if (whiteout) return;
    if (S_ISDIR(after->st_mode)) {
      if (before && before->st_mode != after->st_mode)
        changes_.push_back({lower, ChangeKind::modified, upper});
      compare_folder(lower, before.has_value(), upper, replaced);
    } else if (!before || differs(lower, *before, upper, *after)) {
      changes_.push_back({lower, before ? ChangeKind::modified : ChangeKind::added, upper});
    }
  }

 private:
  void compare_folder(const std::string& lower, bool existed, const std::string& upper, bool replaced) {
    if (access(upper.c_str(), R_OK | X_OK) != 0) chmod(upper.c_str(), S_IRWXU);
    replaced = replaced || is_opaque(upper);
    const auto entries = readable_entries(upper);
    if (!existed && entries.empty()) changes_.push_back({lower, ChangeKind::added, upper});
    for (const auto& entry : entries) {
      const std::string path = join_path(lower, entry.name);
      compare(path, existed ? link_status_of(path) : std::nullopt, join_path(upper, entry.name), replaced);
    }
    if (!existed || !replaced) return;
    for (const auto& entry : readable_entries(lower)) {
      if (!link_status_of(join_path(upper, entry.name)))
        deleted(join_path(lower, entry.name), entry.type == EntryType::folder);
    }
  }

  void deleted(const std::string& path, bool folder) {
    const auto entries = folder ? readable_entries(path) : std::vector<FolderEntry>();
    if (entries.empty()) changes_.push_back({path, ChangeKind::deleted});
    for (const auto& entry : entries) deleted(join_path(path, entry.name), entry.type == EntryType::folder);
  }

  std::vector<Change>& changes_;
};

}  // namespace

void find_changes(const Overlay& overlay, std::vector<Change>& changes) {
  ChangeFinder(changes).compare(overlay.folder, link_status_of(overlay.folder), overlay.upper, false);
}

}  // namespace opkit
