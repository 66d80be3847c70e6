#pragma once

#include <optional>
#include <string>

#include "core/base/files.hpp"
#include "sandbox/broker/request.hpp"
#include "sandbox/process/path_map.hpp"

namespace opkit::broker {

class Kinship;

/// Where a path leads: an entry of an open folder. The broker acts on these two alone, and follows no link
/// from there, so it changes exactly what `path` names.
struct Place {
  Fd folder;
  std::string name;
  std::string path;                  ///< Real, as the command sees it.
  std::optional<FileStatus> status;  ///< Unset where there is no such entry.
  bool has_final_slash = false;
  int final_dots = 0;  ///< The path ended in "." or "..".
  /// Set instead of the folder where a descriptor's file has no path here, such as a pipe or a removed file.
  Fd nameless;
  bool is_on_host = false;  ///< The folder is the host's, and the sandbox has only a stand-in for it.

  [[nodiscard]] bool is(mode_t type) const { return status && (status->st_mode & S_IFMT) == type; }
  /// Sets `status` anew. Gives 0 or an errno.
  int look();
  /// The kernel checks the right to change a folder before it checks an entry's type.
  [[nodiscard]] int type_error(int error) const;
};

struct Unresolved {
  int error;
  std::string path;  ///< Where it was heading, if a folder on the way is missing.
};

using Resolved = tl::expected<Place, Unresolved>;

/// Opens a folder by a path that holds no link.
Fd open_folder_exactly(int from, const char* path);

/// Resolves paths as the kernel would for the caller: in its view, where /proc/self means the caller.
class Resolver {
 public:
  /// A path without "..", as it leads if it holds no link.
  struct PlainPath {
    std::string path;
    bool is_diverted;
  };

  /// At the basic level `paths` stands in for the mounts, and `kinship` tells whose links in /proc are open.
  explicit Resolver(Fd root, const PathMap* paths = nullptr, Kinship* kinship = nullptr)
      : root_(std::move(root)), paths_(paths), kinship_(kinship) {}

  [[nodiscard]] int root() const { return root_.get(); }

  /// `links` is about the last name. `restrictions` are those of `openat2`. `is_diverted` is set where
  /// the kernel, which knows nothing of `paths`, may come to another end.
  [[nodiscard]] Resolved resolve(pid_t thread, const PathArgument& argument, Links links,
                                 std::uint64_t restrictions = 0, bool* is_diverted = nullptr) const;
  [[nodiscard]] std::optional<PlainPath> plain_path(pid_t thread, const PathArgument& argument) const;
  /// Fails with ELOOP at any link.
  [[nodiscard]] Fd open_exactly(const std::string& path, int flags) const;
  /// A path that is real already.
  [[nodiscard]] Resolved place_at(std::string path) const;
  /// The file behind a descriptor's link in /proc.
  [[nodiscard]] Resolved place_behind(const std::string& link) const;

 private:
  class Walk;

  [[nodiscard]] std::string on_host(const std::string& path) const {
    return paths_ != nullptr ? paths_->on_host(path) : path;
  }
  [[nodiscard]] std::string as_seen(std::string path) const {
    return paths_ != nullptr ? paths_->as_seen(std::move(path)) : std::move(path);
  }

  Fd root_;
  const PathMap* paths_;
  Kinship* kinship_;
};

}  // namespace opkit::broker
