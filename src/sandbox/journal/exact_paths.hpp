#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/base/text.hpp"
#include "sandbox/journal/journal.hpp"

namespace opkit {

struct FoundPath {
  std::optional<FileStatus> status;
  PathState state;
};

/// Whether a folder of this user's whose mode is in the way may be opened for a while.
enum class ClosedFolders : std::uint8_t { stay, open };

/// Reads and changes real paths for undo. It follows no link on the way, since a command may have put one
/// there. What lies behind a link counts as absent. Every error is `unavailable`.
class ExactPaths {
 public:
  explicit ExactPaths(ClosedFolders closed) : closed_(closed) {}
  ExactPaths(const ExactPaths&) = delete;
  ExactPaths& operator=(const ExactPaths&) = delete;
  ~ExactPaths() { std::ignore = settle_folders(); }

  /// A folder that has been opened shows the mode that it had.
  Result<FoundPath> look(const std::string& path);
  Result<Strings> names_in(const std::string& folder);
  Result<std::string> read(const std::string& path, std::size_t limit);

  /// Of a file, a link or an empty folder.
  Result<void> remove(const std::string& path);
  /// Anything but a regular file. A folder stays open until `settle_folders`.
  Result<void> make(const std::string& path, const PathState& state);
  Result<void> set_mode(const std::string& path, mode_t mode);
  Result<void> set_modified(const std::string& path, std::int64_t time);

  /// Each of these three gives `path` the content of the file `from`, and the mode of `state`.
  Result<void> copy_over(const std::string& path, const std::string& from, const PathState& state);
  Result<void> link_over(const std::string& path, const std::string& from, const PathState& state);
  /// Keeps the file itself, for the sake of its other names.
  Result<void> copy_into(const std::string& path, const std::string& from, const PathState& state);

  /// Gives the folders that were opened or made their modes.
  Result<void> settle_folders();

 private:
  /// Empty on failure, with the cause in errno. `rights` are as for `access`.
  Fd open_folder(const std::string& path, int rights);
  Fd open_entry(const std::string& path, int flags);
  /// `make_draft` gets a folder and a name, and says whether it succeeded.
  Result<void> replace(const std::string& path, const std::function<bool(int, const char*)>& make_draft);

  ClosedFolders closed_;
  std::map<std::string, mode_t> folder_modes_;
};

}  // namespace opkit
