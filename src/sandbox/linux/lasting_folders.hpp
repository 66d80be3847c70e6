#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "sandbox/linux/bare/blueprint.hpp"

namespace opkit {

/// An entry that opkit puts into a command's own folders.
struct Furniture {
  bare::NodeKind kind;
  std::string path;             ///< Relative to the folder that holds them.
  std::string text;             ///< A link's target or a file's content. A file without any is a mount point.
  bool is_mount_point = false;  ///< It stands in for an entry of the host.

  /// Links and files of settings are conveniences, and give way to what a command has made.
  [[nodiscard]] bool is_needed() const { return kind == bare::NodeKind::folder || text.empty(); }
};

/// The shared sandbox's temporary folder, home and shared memory, as one call uses them. Other calls'
/// commands change them meanwhile, so no link in them is ever followed.
class LastingFolders {
 public:
  /// Makes those that are missing.
  static Result<LastingFolders> open(const std::string& folder);

  /// Differs once they have been removed and made again.
  [[nodiscard]] const std::string& identity() const { return identity_; }
  /// A folder comes before what it holds. What only earlier calls needed is removed. Gives whether anything
  /// that is needed had to be made.
  Result<bool> furnish(const std::vector<Furniture>& furniture);
  /// For an entry of the host that appears or goes while the command runs.
  bool place(const Furniture& mount_point);
  void remove(const Furniture& mount_point) const;

  /// Removing or moving such an entry would take a mount from a call that runs.
  [[nodiscard]] bool is_needed_by_another(const std::string& path) const;
  /// What a command wrote there would never reach the host's entry, although it seems to.
  [[nodiscard]] bool stands_in_for_another(const std::string& path) const;

 private:
  void clear_away(const std::vector<Furniture>& kept);
  Result<bool> put(const Furniture& entry);

  std::string path_;
  Fd folder_;  ///< Locked, shared with the other calls that run.
  Fd locks_;   ///< Each call locks a byte for each entry that it needs, and another for a mount point.
  std::set<std::string> mount_points_;
  std::string identity_;
  std::string placed_;  ///< The list of what opkit has put there.
};

}  // namespace opkit
