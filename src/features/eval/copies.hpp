#pragma once

#include <map>
#include <set>
#include <string>

#include "call/snapshot.hpp"
#include "call/workspace_copy.hpp"
#include "core/base/files.hpp"
#include "core/base/temp_folder.hpp"
#include "core/store/site.hpp"

namespace opkit::eval {

Policy showing_all_of(const Site& site);

/// Removes this user's copies whose evaluation was killed.
void remove_abandoned_copies(const Site& site);

/// A copy of a workspace under the same name in a private temporary folder, removed with this object.
/// Calls in it are recorded for the original, and find its secrets.
class WorkspaceCopy {
 public:
  /// What is untouched in `spent`, an earlier copy of the same unchanged original, is moved over.
  static Result<WorkspaceCopy> make(const Site& original, const Policy& shown,
                                    const WorkspaceCopy* spent = nullptr);

  [[nodiscard]] const Site& site() const { return site_; }
  /// The same for all copies of the same files. Of git's data it has only refs, HEAD, settings and hooks.
  [[nodiscard]] Snapshot snapshot() const;
  /// Of those files, the ones that may differ from the original.
  [[nodiscard]] Snapshot snapshot_of_touched() const;
  /// What has changed since `snapshot_of_touched` gave `before`.
  [[nodiscard]] std::vector<Change> changes_since(Snapshot before) const;

 private:
  using Stamps = std::map<std::string, std::string>;

  /// Every path that was added, removed or changed in any way, and every link: those differ between copies.
  [[nodiscard]] std::set<std::string> touched(const Stamps& now) const;

  Fd lock_;  ///< On the folder, for as long as it is in use.
  TempFolder folder_;
  Site site_;
  std::string original_;
  Stamps stamps_;
};

}  // namespace opkit::eval
