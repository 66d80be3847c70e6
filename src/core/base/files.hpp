#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opkit/outcome.hpp"

namespace opkit {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(std::exchange(other.fd_, -1));
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  /// Always close-on-exec. Empty on failure, with the cause in errno.
  static Fd open(const std::string& path, int flags, mode_t mode = 0600);

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

/// The system's words for an errno value.
std::string error_text(int code);

/// Reads to the end. More than `limit` bytes is `invalid`; `name` is for the message.
Result<std::string> read_all(int fd, std::size_t limit, std::string_view name);
/// Reads a regular file. A missing one is `not_found`, one over `limit` is `invalid`, any other failure
/// is `unavailable`.
Result<std::string> read_file(const std::string& path, std::size_t limit);
/// The same, except that a missing file reads as empty.
Result<std::string> read_file_or_nothing(const std::string& path, std::size_t limit);

/// Waits on a descriptor that would block. False on failure, with the cause in errno.
bool write_all(int fd, std::string_view bytes);

enum class Durability : std::uint8_t { cached, synced };

/// Readers see the old content or the new, never a part. Missing folders are made.
Result<void> replace_file(const std::string& path, std::string_view content, mode_t mode = 0600,
                          Durability durability = Durability::cached);

/// Like `mkdir -p`.
Result<void> make_folders(const std::string& path, mode_t mode = 0700);
/// Like `rm -rf`, also through folders whose mode forbids it. False where something is left.
bool remove_tree(const std::string& path);

using FileStatus = struct stat;

enum class Links : std::uint8_t { follow, keep };

/// Nothing where the path is known to lead nowhere. Where that cannot be told, it is `unavailable`.
Result<std::optional<FileStatus>> look_up(const std::string& path, Links links = Links::keep);

// These four say what can be seen, and so do not tell a failure from absence. Use `look_up` wherever
// "absent" would lift a protection, prove something or lose data.
std::optional<FileStatus> status_of(const std::string& path);
/// Of a link itself, not its target.
std::optional<FileStatus> link_status_of(const std::string& path);
bool exists(const std::string& path);
bool is_folder(const std::string& path);

/// Nanoseconds since the epoch at which the file last changed in any way.
std::int64_t change_time(const FileStatus& status);
/// Whether a further change is sure to give another change time: the file clock is coarse.
bool has_settled(const FileStatus& status);
/// Text that differs after any change to a settled file; "-" for a missing one. For a file that has
/// not settled, or cannot be looked at, it is never the same twice.
std::string stamp_of(const std::string& path);

enum class EntryType : std::uint8_t { file, folder, link, socket, other };

struct FolderEntry {
  std::string name;
  EntryType type;
};

using FolderEntries = std::vector<FolderEntry>;

/// In no particular order. A folder that does not exist has none; one that cannot be read is `unavailable`.
Result<FolderEntries> list_folder(const std::string& path);
/// None where the folder cannot be read. Only for conveniences, such as a hint or tidying up.
FolderEntries readable_entries(const std::string& path);

}  // namespace opkit
