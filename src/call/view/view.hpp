#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "call/view/snapshot.hpp"
#include "core/base/temp_folder.hpp"
#include "core/store/scratch.hpp"
#include "sandbox/policy/resolved_grants.hpp"

namespace opkit {

/// Real folders as a command may change them with no effect on the disk: overlays on them, or a copy of
/// one. All of it is removed with this object. Paths are the real ones, unless said otherwise.
class View {
 public:
  /// Content by path, relative to the workspace. What starts with `#!` is executable.
  using Files = std::map<std::string, std::string>;

  /// Overlays on `folders`, which the sandbox mounts in their place.
  static Result<View> overlay(const Context& context, const std::set<std::string>& folders);
  /// An empty copy of `folder` in the state folder, which only a rewritten policy can show to a command.
  static Result<View> private_copy(const Context& context, const std::string& folder);
  /// An empty copy of `folder` in the temporary folder, so that it can be a workspace of its own. Copies
  /// with the same `prefix` that a killed process left there are removed.
  static Result<View> temporary_copy(const Context& context, const std::string& folder,
                                     std::string_view prefix);

  /// Fills an empty copy with what `shown` does not hide. Untouched files are moved over from `spent`, an
  /// earlier copy of the same unchanged folder.
  Result<void> fill(const Policy& shown, const View* spent = nullptr);
  /// Makes each unused overlay a whole copy, for a sandbox that can mount none and maps paths instead.
  /// Outside the workspace, only what `shown` lets the command write is copied.
  Result<void> fill_overlays(const Policy& shown);
  Result<void> add_files(const Files& files);

  /// `changes` counts from here on. Before the first mark it counts from the real files.
  Result<void> mark();
  [[nodiscard]] Result<std::vector<Change>> changes(
      TypeChanges type_changes, const std::function<bool(const std::string& path)>& is_ignored = {}) const;
  /// A regular file as it is now. No link is followed, and no real file is read that `policy` hides.
  [[nodiscard]] Result<std::string> read(const std::string& name, std::size_t limit,
                                         const Policy& policy = {}) const;

  /// Where a command finds the workspace: in the copy, or for overlays in its real place.
  [[nodiscard]] std::string root() const {
    return is_copy_ ? place_of(context_.workspace) : context_.workspace;
  }
  /// The context whose workspace is `root`. Calls there are recorded for the real one, and find its secrets.
  [[nodiscard]] Context context() const;
  /// Where the view keeps its own version of a path; empty if it does not cover the path.
  [[nodiscard]] std::string place_of(const std::string& path) const;
  /// For a copy there is one, whose `upper` holds everything.
  [[nodiscard]] const std::vector<Overlay>& layers() const { return layers_; }

 private:
  struct Scan {
    Snapshot now;   ///< All that the view holds of its own, and the real paths that it hides.
    Snapshot real;  ///< For overlays: the same paths on the disk.
  };

  explicit View(Context context) : context_(std::move(context)) {}
  Result<void> start_copy(const std::string& folder, const std::string& parent);
  Result<void> mark_copies();
  [[nodiscard]] Result<Scan> scan() const;
  [[nodiscard]] Result<FileState> state_now(const std::string& path) const;
  [[nodiscard]] Result<void> make_folders_for(const std::string& folder) const;

  Context context_;
  bool is_copy_ = false;
  std::unique_ptr<ScratchFolder> scratch_;
  Fd lock_;  ///< On `temp_`, for as long as that exists.
  TempFolder temp_;
  std::vector<Overlay> layers_;
  Snapshot marked_;
};

}  // namespace opkit
