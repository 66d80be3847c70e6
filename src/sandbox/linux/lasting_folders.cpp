#include "sandbox/linux/lasting_folders.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "sandbox/linux/bare/system_call.hpp"

namespace opkit {
namespace {

using bare::NodeKind;

// Its entries are a letter for the kind and a path, and end in NUL.
constexpr const char* placed_list = "/placed-1";
constexpr mode_t lasting_folder_mode = 0755;

std::string list_entry(const Furniture& entry) {
  return std::string_view("dfl").at(static_cast<std::size_t>(entry.kind)) + entry.path;
}

constexpr off_t list_byte = 0;

off_t byte_for(std::string_view path, bool as_mount_point = false) {
  return static_cast<off_t>((std::hash<std::string_view>()(path) >> 3U) * 2) + (as_mount_point ? 2 : 1);
}

// Such a lock belongs to the open file, so calls in one process are told apart too.
bool lock_byte(const Fd& file, off_t byte, short type, int command = F_OFD_SETLKW) {
  struct flock lock{.l_type = type, .l_start = byte, .l_len = 1};
  int result = 0;
  while ((result = fcntl(file.get(), command, &lock)) != 0 && errno == EINTR) {
  }
  return result == 0 && (command != F_OFD_GETLK || lock.l_type == F_UNLCK);
}

// An entry as the open folder that holds it, and its name there.
class Spot {
 public:
  Spot(const Fd& top, const std::string& path)
      : parent_(bare::open_exactly(top.get(), path.substr(0, path.rfind('/')).c_str())),
        name_(path.substr(path.rfind('/') + 1)) {
    exists_ = fstatat(parent_.get(), name_.c_str(), &status_, AT_SYMLINK_NOFOLLOW) == 0;
  }

  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] bool is(mode_t type) const { return exists_ && (status_.st_mode & S_IFMT) == type; }
  // opkit dates what it makes to 1970, so any change by a command shows.
  [[nodiscard]] bool is_untouched() const { return exists_ && !is(S_IFDIR) && status_.st_mtim.tv_sec == 0; }

  [[nodiscard]] bool serves_as(const Furniture& entry) const {
    if (entry.kind == NodeKind::folder) return is(S_IFDIR);
    if (!is(entry.kind == NodeKind::link ? S_IFLNK : S_IFREG)) return false;
    if (entry.text.empty()) return true;
    std::string text(entry.text.size() + 1, '\0');
    const auto size = is(S_IFLNK) ? readlinkat(parent_.get(), name_.c_str(), text.data(), text.size())
                                  : read(open(name_, O_RDONLY | O_NONBLOCK).get(), text.data(), text.size());
    return size == std::ssize(entry.text) && text.starts_with(entry.text);
  }

  // A command may have closed a folder that leads to a mount point.
  void keep_open() const {
    if (is(S_IFDIR) && (status_.st_mode & S_IRWXU) != S_IRWXU)
      fchmodat(parent_.get(), name_.c_str(), (status_.st_mode & ALLPERMS) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
  }

  void remove_if_unused() const {
    if (is(S_IFDIR) || is_untouched()) unlinkat(parent_.get(), name_.c_str(), is(S_IFDIR) ? AT_REMOVEDIR : 0);
  }

  void move_aside() const {
    renameat(parent_.get(), name_.c_str(), parent_.get(),
             fmt::format("{}.moved-{}", name_, random_id(4)).c_str());
  }

  // A file is complete before it gets its name. A mount point cannot be read, as it is not the real file.
  [[nodiscard]] bool make(const Furniture& entry) const {
    const int parent = parent_.get();
    if (entry.kind == NodeKind::folder) return mkdirat(parent, name_.c_str(), lasting_folder_mode) == 0;
    const std::string draft = ".opkit-" + random_id();
    const std::array<timespec, 2> long_ago{};
    const bool made =
        (entry.kind == NodeKind::link
             ? symlinkat(entry.text.c_str(), parent, draft.c_str()) == 0
             : write_file(open(draft, O_WRONLY | O_CREAT | O_EXCL, entry.text.empty() ? 0 : 0644), entry)) &&
        utimensat(parent, draft.c_str(), long_ago.data(), AT_SYMLINK_NOFOLLOW) == 0 &&
        renameat2(parent, draft.c_str(), parent, name_.c_str(), is_untouched() ? 0 : RENAME_NOREPLACE) == 0;
    const int error = errno;
    if (!made) unlinkat(parent, draft.c_str(), 0);
    errno = error;
    return made;
  }

 private:
  [[nodiscard]] Fd open(const std::string& name, int flags, mode_t mode = 0) const {
    return Fd(openat(parent_.get(), name.c_str(), flags | O_NOFOLLOW | O_CLOEXEC, mode));
  }

  static bool write_file(const Fd& file, const Furniture& entry) {
    return file && write_all(file.get(), entry.text);
  }

  Fd parent_;
  std::string name_;
  FileStatus status_{};
  bool exists_ = false;
};

}  // namespace

Result<LastingFolders> LastingFolders::open(const std::string& folder) {
  LastingFolders lasting;
  lasting.path_ = folder;
  lasting.folder_ = Fd::open(folder, O_RDONLY | O_DIRECTORY);
  if (!lasting.folder_ && make_folders(folder)) lasting.folder_ = Fd::open(folder, O_RDONLY | O_DIRECTORY);
  const int top = lasting.folder_.get();
  for (const char* name : {"tmp", "var-tmp", "home", "shm"}) {
    FileStatus status{};
    const auto look = [&] { return fstatat(top, name, &status, 0) == 0; };
    if (!look() && ((mkdirat(top, name, lasting_folder_mode) != 0 && errno != EEXIST) || !look())) {
      return fail(
          Outcome::unavailable,
          fmt::format("cannot make the shared sandbox's folders in {}: {}", folder, error_text(errno)),
          "a fresh sandbox needs none: use --fresh");
    }
    const mode_t usual = name == std::string_view("home") ? lasting_folder_mode : S_ISVTX | ACCESSPERMS;
    if ((status.st_mode & ALLPERMS) != usual) fchmodat(top, name, usual, 0);
    lasting.identity_ += fmt::format("{}:{} ", status.st_dev, status.st_ino);
  }
  while (flock(top, LOCK_SH) != 0 && errno == EINTR) {
  }
  lasting.locks_ = Fd::open(folder + "/locks", O_RDWR | O_CREAT);
  if (!lasting.locks_)
    return fail(Outcome::unavailable, fmt::format("cannot open {}/locks: {}", folder, error_text(errno)));
  return lasting;
}

Result<bool> LastingFolders::furnish(const std::vector<Furniture>& furniture) {
  clear_away(furniture);
  bool is_new = false;
  for (const auto& entry : furniture) {
    const auto made = put(entry);
    if (!made && entry.is_needed()) return made;
    is_new = is_new || (entry.is_needed() && *made);
  }
  return is_new;
}

bool LastingFolders::place(const Furniture& mount_point) { return put(mount_point).has_value(); }

void LastingFolders::remove(const Furniture& mount_point) const {
  if (!is_needed_by_another(mount_point.path)) Spot(folder_, mount_point.path).remove_if_unused();
}

bool LastingFolders::is_needed_by_another(const std::string& path) const {
  return !lock_byte(locks_, byte_for(path), F_WRLCK, F_OFD_GETLK);
}

bool LastingFolders::stands_in_for_another(const std::string& path) const {
  return !mount_points_.contains(path) && !lock_byte(locks_, byte_for(path, true), F_WRLCK, F_OFD_GETLK);
}

void LastingFolders::clear_away(const std::vector<Furniture>& kept) {
  const std::string list = path_ + placed_list;
  const auto is_kept = [&](std::string_view entry) {
    return std::ranges::any_of(kept, [&](const Furniture& each) {
      return each.path == entry.substr(1) && list_entry(each) == entry;
    });
  };
  placed_ = read_file(list, 16 * mib).value_or("");
  const auto stays = [&](std::string_view entry) {
    return is_kept(entry) || is_needed_by_another(std::string(entry.substr(1)));
  };
  if (std::ranges::all_of(split(placed_, '\0'), stays) || !lock_byte(locks_, list_byte, F_WRLCK)) return;
  const std::string before = read_file(list, 16 * mib).value_or("");
  auto entries = split(before, '\0');
  std::ranges::sort(entries, std::greater(), &std::string_view::size);
  placed_.clear();
  for (const auto entry : entries) {
    const std::string path(entry.substr(1));
    if (is_kept(entry) || !lock_byte(locks_, byte_for(path), F_WRLCK, F_OFD_SETLK)) {
      placed_.append(entry).push_back('\0');
    } else {
      Spot(folder_, path).remove_if_unused();
      lock_byte(locks_, byte_for(path), F_UNLCK);
    }
  }
  std::ignore = replace_file(list, placed_);
  lock_byte(locks_, list_byte, F_UNLCK);
}

Result<bool> LastingFolders::put(const Furniture& entry) {
  lock_byte(locks_, byte_for(entry.path), F_RDLCK);
  if (entry.is_mount_point) {
    lock_byte(locks_, byte_for(entry.path, true), F_RDLCK);
    mount_points_.insert(entry.path);
  }
  const Spot spot(folder_, entry.path);
  spot.keep_open();
  if (spot.serves_as(entry) || (spot.exists() && !spot.is_untouched() && !entry.is_needed())) return false;
  if (spot.is_untouched() && entry.kind == NodeKind::folder) spot.remove_if_unused();
  if (spot.exists() && !spot.is_untouched()) spot.move_aside();
  if (const std::string listed = list_entry(entry) + '\0'; !contains('\0' + placed_, '\0' + listed)) {
    placed_ += listed;
    lock_byte(locks_, list_byte, F_WRLCK);
    write_all(Fd::open(path_ + placed_list, O_WRONLY | O_APPEND | O_CREAT).get(), listed);
    lock_byte(locks_, list_byte, F_UNLCK);
  }
  // Another call may have made it meanwhile.
  if (spot.make(entry) || (errno == EEXIST && Spot(folder_, entry.path).serves_as(entry))) return true;
  return fail(Outcome::unavailable,
              fmt::format("cannot make {} in the shared sandbox: {}", entry.path, error_text(errno)),
              "`opkit sandbox reset` empties it, and --fresh does without it");
}

}  // namespace opkit
