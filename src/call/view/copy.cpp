#include "call/view/copy.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "sandbox/os/file_system.hpp"

namespace opkit {
namespace {

struct Original {
  std::string path;
  FileStatus status;
  bool linked = false;
  bool moved = false;  // From a spent copy, with all that it holds.
  bool is_left_empty = false;
};

bool is_intact(const SpentCopy& spent, const std::string& name) {
  const auto inside = spent.touched.lower_bound(name + '/');
  return !spent.touched.contains(name) && (inside == spent.touched.end() || !inside->starts_with(name + '/'));
}

struct Inventory {
  const SpentCopy& spent;
  bool covers = false;
  std::vector<Original> entries;  // A folder comes before what it holds.
  std::uint64_t bytes = 0;

  [[nodiscard]] bool too_large() const {
    return bytes > max_copied_bytes || entries.size() > max_copied_entries;
  }
};

bool is_forbidden(const std::string& path, int wanted) {
  return access(path.c_str(), wanted) != 0 && errno == EACCES;
}

bool leads_to_shown(const Policy& policy, const std::string& folder) {
  const std::string inside = folder + '/';
  for (auto rule = policy.paths.lower_bound(inside);
       rule != policy.paths.end() && rule->first.starts_with(inside); ++rule) {
    if (rule->second != Access::hidden) return true;
  }
  return false;
}

Result<void> take_inventory(const std::string& folder, const Policy& policy, Inventory& inventory) {
  const auto entries = is_forbidden(folder, R_OK | X_OK) ? FolderEntries() : list_folder(folder);
  if (!entries) return fail(entries.error());
  for (const auto& entry : *entries) {
    const std::string path = join_path(folder, entry.name);
    if (inventory.too_large()) break;
    const bool is_hidden =
        policy.access_to(path) == Access::hidden && !(inventory.covers && leads_to_shown(policy, path));
    if (is_hidden && !(inventory.covers && policy.paths.contains(path))) continue;
    const auto found = look_up(path);
    if (!found) return fail(found.error());
    const FileStatus status = found->value_or(FileStatus{});
    const bool is_file = S_ISREG(status.st_mode) && !is_forbidden(path, R_OK);
    if (inventory.covers && (is_hidden || !is_file) &&
        (S_ISREG(status.st_mode) || (is_hidden && S_ISDIR(status.st_mode)))) {
      inventory.entries.push_back({.path = path, .status = status, .is_left_empty = true});
      continue;
    }
    if (!is_file && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) continue;
    const bool linked = !inventory.covers && entry.name == ".git" && policy.access_to(path) != Access::write;
    const bool moved = !inventory.spent.root.empty() && is_intact(inventory.spent, path);
    inventory.entries.push_back({path, status, linked, moved});
    if (is_file) inventory.bytes += static_cast<std::uint64_t>(status.st_size);
    if (!S_ISDIR(status.st_mode) || linked || moved) continue;
    if (auto taken = take_inventory(path, policy, inventory); !taken) return taken;
  }
  return {};
}

// A process that another thread starts inherits the descriptor for a moment, and until it lets go the file
// is "busy" to exec. It inherits the lock too, so that can be waited for.
template <class Fill>
bool create_runnable(const std::string& path, mode_t mode, Fill fill) {
  Fd file = Fd::open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (!file || !fill(file.get()) || fchmod(file.get(), mode & ACCESSPERMS) != 0) return false;
  if ((mode & S_IXUSR) == 0) return true;
  flock(file.get(), LOCK_EX);
  file.reset();
  flock(Fd::open(path, O_RDONLY).get(), LOCK_SH);
  return true;
}

bool copy_regular_file(const Original& original, const std::string& to) {
  if (original.is_left_empty)
    return create_runnable(to, original.status.st_mode, [](int /*file*/) { return true; });
  const Fd from = Fd::open(original.path, O_RDONLY | O_NOFOLLOW);
  return from &&
         create_runnable(to, original.status.st_mode, [&](int file) { return copy_bytes(from.get(), file); });
}

// A link must lead to the same thing from the copy's place.
std::string link_in_copy(const std::string& link, const std::string& folder, const std::string& target,
                         bool covers) {
  std::error_code ignored;
  std::string text = std::filesystem::read_symlink(link, ignored).string();
  if (covers) return text;
  const std::string end = normal_path(join_path(parent_of(link), text));
  if (!is_within(end, folder)) return join_path(parent_of(link), text);
  return text.starts_with('/') ? join_path(target, relative_to(end, folder)) : text;
}

Result<void> copy_entries(const std::string& folder, const Policy& policy, const std::string& target,
                          Inventory inventory) {
  const SpentCopy& spent = inventory.spent;
  if (auto taken = take_inventory(folder, policy, inventory); !taken) return taken;
  if (inventory.too_large()) {
    return fail(Outcome::unavailable,
                fmt::format("without overlays the workspace is copied, and it holds over {} or {} files",
                            format_size(max_copied_bytes), max_copied_entries),
                "run `opkit doctor` to see how to get the full sandbox");
  }
  if (auto made = make_folders(target); !made) return made;
  const auto place_of = [&](const Original& original) {
    return join_path(target, relative_to(original.path, folder));
  };
  const auto copy = [&](const Original& original, const std::string& to) {
    if (original.moved)
      return rename(join_path(spent.root, relative_to(original.path, folder)).c_str(), to.c_str()) == 0;
    if (original.linked) return symlink(original.path.c_str(), to.c_str()) == 0;
    if (S_ISLNK(original.status.st_mode))
      return symlink(link_in_copy(original.path, folder, target, inventory.covers).c_str(), to.c_str()) == 0;
    if (!S_ISDIR(original.status.st_mode)) return copy_regular_file(original, to);
    return mkdir(to.c_str(), S_IRWXU) == 0 && chmod(to.c_str(), original.status.st_mode | S_IRWXU) == 0;
  };
  for (const auto& original : inventory.entries) {
    if (copy(original, place_of(original))) continue;
    if (!original.moved)
      return fail(Outcome::unavailable, fmt::format("cannot copy {}: {}", original.path, error_text(errno)));
    // Its folder may have been made read-only.
    remove_tree(target);
    return copy_folder(folder, policy, target);
  }
  for (const auto& original : inventory.entries) {
    const std::array times{original.status.st_atim, original.status.st_mtim};
    utimensat(AT_FDCWD, place_of(original).c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  }
  return {};
}

}  // namespace

Result<void> copy_folder(const std::string& folder, const Policy& policy, const std::string& target,
                         const SpentCopy& spent) {
  return copy_entries(folder, policy, target, {spent});
}

Result<void> copy_to_cover(const std::string& folder, const Policy& policy, const std::string& target) {
  return copy_entries(folder, policy, target, {.spent = {}, .covers = true});
}

Result<void> write_runnable(const std::string& path, std::string_view content, mode_t mode) {
  if (create_runnable(path, mode, [&](int file) { return write_all(file, content); })) return {};
  return fail(Outcome::unavailable, fmt::format("cannot write {}: {}", path, error_text(errno)));
}

}  // namespace opkit
