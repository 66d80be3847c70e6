#include "core/base/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <memory>
#include <system_error>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

tl::unexpected<Error> cannot(std::string_view verb, std::string_view path) {
  return fail(Outcome::unavailable, fmt::format("cannot {} {}: {}", verb, path, error_text(errno)));
}

EntryType entry_type(unsigned char kind) {
  switch (kind) {
    case DT_REG: return EntryType::file;
    case DT_DIR: return EntryType::folder;
    case DT_LNK: return EntryType::link;
    case DT_SOCK: return EntryType::socket;
    default: return EntryType::other;
  }
}

bool means_absent(int error) { return error == ENOENT || error == ENOTDIR; }

// Nothing on failure, with the cause in errno.
std::optional<FolderEntries> list_folder_at(int parent, const char* path) {
  const int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return std::nullopt;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(fdopendir(fd), closedir);
  if (!folder) {
    close(fd);
    return std::nullopt;
  }
  FolderEntries entries;
  for (const dirent* entry = nullptr; errno = 0, (entry = readdir(folder.get())) != nullptr;) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    auto kind = entry->d_type;
    if (FileStatus status{}; kind == DT_UNKNOWN) {
      const bool found = fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0;
      if (!found && errno == ENOENT) continue;
      if (!found) return std::nullopt;
      kind = static_cast<unsigned char>(IFTODT(status.st_mode));
    }
    entries.push_back({std::string(name), entry_type(kind)});
  }
  return errno == 0 ? std::optional(std::move(entries)) : std::nullopt;
}

bool remove_tree_at(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0 || means_absent(errno)) return true;
  fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
  const Fd folder(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder) return errno == ENOENT;
  for (const auto& entry : list_folder_at(folder.get(), ".").value_or(FolderEntries()))
    remove_tree_at(folder.get(), entry.name.c_str());
  return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

}  // namespace

Fd Fd::open(const std::string& path, int flags, mode_t mode) {
  return Fd(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
}

void Fd::reset(int fd) {
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
}

std::string error_text(int code) { return std::system_category().message(code); }

Result<std::string> read_all(int fd, std::size_t limit, std::string_view name) {
  FileStatus status{};
  const std::size_t expected = fstat(fd, &status) == 0 ? status.st_size : 0;
  std::string bytes(std::min(std::max<std::size_t>(expected, 511), limit) + 1, '\0');
  std::size_t size = 0;
  while (size <= limit) {
    if (size == bytes.size()) bytes.resize(std::min(size * 4, limit + 1));
    const auto count = read(fd, bytes.data() + size, bytes.size() - size);
    if (count == 0) {
      bytes.resize(size);
      return bytes;
    }
    if (count > 0) {
      size += count;
    } else if (errno == EAGAIN) {
      pollfd readable{fd, POLLIN, 0};
      poll(&readable, 1, -1);
    } else if (errno != EINTR) {
      return cannot("read", name);
    }
  }
  return fail(Outcome::invalid, fmt::format("{} is larger than {}", name, format_size(limit)));
}

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const Fd file = Fd::open(path, O_RDONLY | O_NONBLOCK);
  if (!file && means_absent(errno)) return fail(Outcome::not_found, path + " does not exist");
  FileStatus status{};
  if (!file || fstat(file.get(), &status) != 0) return cannot("read", path);
  if (!S_ISREG(status.st_mode)) return fail(Outcome::unavailable, path + " is not a regular file");
  return read_all(file.get(), limit, path);
}

Result<std::string> read_file_or_nothing(const std::string& path, std::size_t limit) {
  auto text = read_file(path, limit);
  return !text && text.error().outcome == Outcome::not_found ? std::string() : std::move(text);
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

Result<void> replace_file(const std::string& path, std::string_view content, mode_t mode,
                          Durability durability) {
  if (auto made = make_folders(std::string(parent_of(path)), (mode & S_IROTH) != 0 ? 0777 : 0700); !made) {
    return made;
  }
  const std::string draft = path + ".new-" + random_id();
  const Fd file = Fd::open(draft, O_WRONLY | O_CREAT | O_EXCL, mode);
  if (file && write_all(file.get(), content) &&
      (durability == Durability::cached || fsync(file.get()) == 0) &&
      rename(draft.c_str(), path.c_str()) == 0) {
    return {};
  }
  auto failure = cannot("write", path);
  unlink(draft.c_str());
  return failure;
}

Result<void> make_folders(const std::string& path, mode_t mode) {
  if (path.empty() || is_folder(path)) return {};
  if (auto made = make_folders(std::string(parent_of(path)), mode); !made) return made;
  if (mkdir(path.c_str(), mode) == 0 || (errno == EEXIST && is_folder(path))) return {};
  return cannot("create", path);
}

bool remove_tree(const std::string& path) { return remove_tree_at(AT_FDCWD, path.c_str()); }

Result<std::optional<FileStatus>> look_up(const std::string& path, Links links) {
  FileStatus status{};
  if (fstatat(AT_FDCWD, path.c_str(), &status, links == Links::follow ? 0 : AT_SYMLINK_NOFOLLOW) == 0)
    return status;
  if (means_absent(errno) || errno == ELOOP) return std::nullopt;
  return cannot("look at", path);
}

std::optional<FileStatus> status_of(const std::string& path) {
  FileStatus status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

std::optional<FileStatus> link_status_of(const std::string& path) {
  FileStatus status{};
  if (lstat(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

bool exists(const std::string& path) { return status_of(path).has_value(); }

bool is_folder(const std::string& path) {
  const auto status = status_of(path);
  return status && S_ISDIR(status->st_mode);
}

std::int64_t change_time(const FileStatus& status) {
  return (status.st_ctim.tv_sec * 1'000'000'000) + status.st_ctim.tv_nsec;
}

bool has_settled(const FileStatus& status) {
  using namespace std::chrono_literals;
  // A time with no fraction suggests a file system that counts in seconds.
  const auto tick = status.st_ctim.tv_nsec == 0 ? 2000ms : 20ms;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return now - std::chrono::nanoseconds(change_time(status)) > tick;
}

std::string stamp_of(const std::string& path) {
  const auto found = look_up(path, Links::follow);
  if (found && !*found) return "-";
  if (!found || !has_settled(**found)) return random_id();
  const FileStatus& status = **found;
  return fmt::format("{}.{}.{}", status.st_ino, status.st_size, change_time(status));
}

Result<FolderEntries> list_folder(const std::string& path) {
  if (auto entries = list_folder_at(AT_FDCWD, path.c_str())) return std::move(*entries);
  if (means_absent(errno)) return FolderEntries();
  return cannot("list", path);
}

FolderEntries readable_entries(const std::string& path) {
  return list_folder(path).value_or(FolderEntries());
}

}  // namespace opkit
