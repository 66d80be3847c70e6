#include "sandbox/journal/exact_paths.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "core/base/paths.hpp"
#include "sandbox/journal/file_bytes.hpp"

namespace opkit {
namespace {

// Always the same, so that finishing a killed undo removes the one that it left.
constexpr const char* draft_name = ".opkit-undo-draft";

tl::unexpected<Error> path_fault(std::string_view verb, const std::string& path) {
  return fail(Outcome::unavailable,
              fmt::format("cannot {} {}: {}", verb, in_quotes(path), error_text(errno)));
}

Fd open_without_links(int from, const std::string& path, int flags = O_PATH | O_DIRECTORY) {
  const open_how how{
      .flags = static_cast<unsigned>(flags | O_CLOEXEC), .mode = 0, .resolve = RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(syscall(SYS_openat2, from, path.c_str(), &how, sizeof how)));
}

// Reaches the very file of a descriptor that was opened with O_PATH.
std::string proc_name(const Fd& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

std::string last_name(const std::string& path) { return std::string(name_of(path)); }

// A program that cannot have its owner back must not run with another's rights.
mode_t mode_after_chown(int folder, const char* name, const PathState& state) {
  const bool is_owned = fchownat(folder, name, state.owner, state.group, AT_SYMLINK_NOFOLLOW) == 0;
  return state.mode & (is_owned || S_ISDIR(state.mode) ? ALLPERMS : ACCESSPERMS);
}

}  // namespace

Fd ExactPaths::open_folder(const std::string& path, int rights) {
  Fd folder = open_without_links(AT_FDCWD, path);
  if (!folder && (errno == EACCES || errno == ENAMETOOLONG) && path.size() > 1) {
    if (const Fd above = open_folder(std::string(parent_of(path)), X_OK))
      folder = open_without_links(above.get(), last_name(path));
  }
  if (!folder || closed_ == ClosedFolders::stay) return folder;
  FileStatus status{};
  if (faccessat(folder.get(), ".", rights, AT_EACCESS) != 0 && errno == EACCES &&
      fstat(folder.get(), &status) == 0 && chmod(proc_name(folder).c_str(), status.st_mode | S_IRWXU) == 0)
    folder_modes_.emplace(path, status.st_mode);
  return folder;
}

Fd ExactPaths::open_entry(const std::string& path, int flags) {
  // One call does, unless a folder on the way is closed or the path is too long.
  Fd entry = open_without_links(AT_FDCWD, path, flags | O_NOFOLLOW);
  if (entry || errno == ENOENT) return entry;
  const Fd folder = open_folder(std::string(parent_of(path)), X_OK);
  if (!folder) return {};
  return Fd(openat(folder.get(), last_name(path).c_str(), flags | O_NOFOLLOW | O_CLOEXEC));
}

Result<FoundPath> ExactPaths::look(const std::string& path) {
  const Fd entry = open_entry(path, O_PATH);
  if (!entry && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return FoundPath{};
  FileStatus status{};
  if (!entry || fstat(entry.get(), &status) != 0) return path_fault("look at", path);
  if (const auto opened = folder_modes_.find(path); opened != folder_modes_.end())
    status.st_mode = opened->second;
  return FoundPath{status, PathState::of(path, status)};
}

Result<Strings> ExactPaths::names_in(const std::string& folder) {
  const Fd opened = open_folder(folder, R_OK | X_OK);
  const auto entries = opened ? list_folder(proc_name(opened)) : FolderEntries();
  if (!opened || !entries) return path_fault("list", folder);
  Strings names;
  for (const auto& entry : *entries) names.push_back(entry.name);
  return names;
}

Result<std::string> ExactPaths::read(const std::string& path, std::size_t limit) {
  const Fd file = open_entry(path, O_RDONLY | O_NONBLOCK);
  FileStatus status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return path_fault("read", path);
  return read_all(file.get(), limit, path);
}

Result<void> ExactPaths::remove(const std::string& path) {
  const Fd folder = open_folder(std::string(parent_of(path)), W_OK | X_OK);
  const std::string name = last_name(path);
  if (!folder || (unlinkat(folder.get(), name.c_str(), 0) != 0 && errno != ENOENT &&
                  (errno != EISDIR || unlinkat(folder.get(), name.c_str(), AT_REMOVEDIR) != 0)))
    return path_fault("remove", path);
  folder_modes_.erase(path);
  return {};
}

Result<void> ExactPaths::replace(const std::string& path,
                                 const std::function<bool(int, const char*)>& make_draft) {
  const Fd folder = open_folder(std::string(parent_of(path)), W_OK | X_OK);
  if (!folder) return path_fault("restore", path);
  const bool is_drafted =
      make_draft(folder.get(), draft_name) ||
      (errno == EEXIST && unlinkat(folder.get(), draft_name, 0) == 0 && make_draft(folder.get(), draft_name));
  if (is_drafted && renameat(folder.get(), draft_name, folder.get(), last_name(path).c_str()) == 0) return {};
  auto fault = path_fault("restore", path);
  unlinkat(folder.get(), draft_name, 0);
  return fault;
}

Result<void> ExactPaths::make(const std::string& path, const PathState& state) {
  mode_t mode = 0;
  if (S_ISDIR(state.mode)) {
    const Fd folder = open_folder(std::string(parent_of(path)), W_OK | X_OK);
    const std::string name = last_name(path);
    if (!folder || mkdirat(folder.get(), name.c_str(), S_IRWXU) != 0) return path_fault("restore", path);
    folder_modes_[path] = S_IFDIR | mode_after_chown(folder.get(), name.c_str(), state);
    return {};
  }
  const auto made = replace(path, [&](int folder, const char* name) {
    if ((S_ISLNK(state.mode) ? symlinkat(state.target.c_str(), folder, name)
                             : mknodat(folder, name, state.mode & S_IFMT, 0)) != 0)
      return false;
    mode = mode_after_chown(folder, name, state);
    return true;
  });
  return made && !S_ISLNK(state.mode) ? set_mode(path, mode) : made;
}

Result<void> ExactPaths::set_mode(const std::string& path, mode_t mode) {
  if (S_ISDIR(mode)) {
    folder_modes_[path] = mode;
    return {};
  }
  const Fd entry = open_entry(path, O_PATH);
  if (!entry || chmod(proc_name(entry).c_str(), mode & ALLPERMS) != 0) return path_fault("restore", path);
  return {};
}

Result<void> ExactPaths::set_modified(const std::string& path, std::int64_t time) {
  const auto since_epoch = std::chrono::nanoseconds(time);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(since_epoch);
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {seconds.count(), (since_epoch - seconds).count()}}};
  const Fd folder = open_folder(std::string(parent_of(path)), X_OK);
  if (!folder || utimensat(folder.get(), last_name(path).c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0)
    return path_fault("restore the time of", path);
  return {};
}

Result<void> ExactPaths::copy_over(const std::string& path, const std::string& from, const PathState& state) {
  return replace(path, [&](int folder, const char* name) {
    const Fd source = open_entry(from, O_RDONLY | O_NONBLOCK);
    const Fd draft(source ? openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1);
    FileStatus status{};
    if (!draft || !copy_file_bytes(source.get(), draft.get()) || fstat(draft.get(), &status) != 0)
      return false;
    const bool is_owned = status.st_uid == state.owner && status.st_gid == state.group;
    return fchmod(draft.get(), is_owned ? state.mode & ALLPERMS : mode_after_chown(folder, name, state)) == 0;
  });
}

Result<void> ExactPaths::link_over(const std::string& path, const std::string& from, const PathState& state) {
  auto linked = replace(path, [&](int folder, const char* name) {
    const Fd source = open_entry(from, O_PATH);
    FileStatus status{};
    return source && fstat(source.get(), &status) == 0 && S_ISREG(status.st_mode) &&
           linkat(AT_FDCWD, proc_name(source).c_str(), folder, name, AT_SYMLINK_FOLLOW) == 0 &&
           (status.st_mode == state.mode || chmod(proc_name(source).c_str(), state.mode & ALLPERMS) == 0);
  });
  // Renaming a file onto another name of itself leaves both.
  if (linked) std::ignore = remove(join_path(parent_of(path), draft_name));
  return linked;
}

Result<void> ExactPaths::copy_into(const std::string& path, const std::string& from, const PathState& state) {
  const Fd source = open_entry(from, O_RDONLY | O_NONBLOCK);
  const Fd entry = source ? open_entry(path, O_PATH) : Fd();
  FileStatus status{};
  if (!entry || fstat(entry.get(), &status) != 0) return path_fault("restore", path);
  errno = ESTALE;
  if (!S_ISREG(status.st_mode) || status.st_ino != state.inode) return path_fault("restore", path);
  if ((status.st_mode & S_IWUSR) == 0) chmod(proc_name(entry).c_str(), S_IRUSR | S_IWUSR);
  const Fd file = Fd::open(proc_name(entry), O_WRONLY | O_TRUNC);
  if (!file || !copy_file_bytes(source.get(), file.get()) || fstat(file.get(), &status) != 0 ||
      (status.st_mode != state.mode && fchmod(file.get(), state.mode & ALLPERMS) != 0))
    return path_fault("restore", path);
  return {};
}

// The deepest first, as closing a folder shuts out all below it.
Result<void> ExactPaths::settle_folders() {
  Result<void> settled;
  while (!folder_modes_.empty()) {
    const auto [path, mode] = *folder_modes_.rbegin();
    const Fd folder = open_folder(path, F_OK);
    if (!folder || chmod(proc_name(folder).c_str(), mode & ALLPERMS) != 0)
      settled = path_fault("restore the mode of", path);
    folder_modes_.erase(path);
  }
  return settled;
}

}  // namespace opkit
