#pragma once

#include <map>
#include <set>
#include <string>
#include <thread>

#include "call/ledger/tree.hpp"
#include "sandbox/os/folder_watch.hpp"

namespace opkit {

/// Notices what comes and goes in the working tree, which comparing it before and after cannot.
/// It watches every folder that git does not ignore, from its own thread.
class TreeWatch {
 public:
  /// The arguments must outlive it. What happens at or below one of `outputs`, all absolute, is passed over.
  TreeWatch(const Context& context, const Repository& repository, const Tree& tree, Strings outputs);

  /// Ends the watch. Gives the paths, from the root, that were made, removed or renamed and are not ignored.
  /// `unavailable` where some may have been missed.
  Result<Strings> finish();

 private:
  Result<Strings> watch_folder(const std::string& folder, bool is_new);
  Result<void> watch_below(Strings folders, bool are_new);
  Result<void> take_events(int milliseconds);
  void rename_new_folder(const std::string& from, const std::string& to);
  [[nodiscard]] Result<Strings> not_ignored(const Strings& paths) const;
  [[nodiscard]] bool is_in_tree(const std::string& path) const;

  const Context& context_;
  const Repository& repository_;
  const Tree& tree_;
  Strings outputs_;
  FolderWatch watch_{FolderWatch::Scope::entries};
  // Paths are absolute, and end in "/" for a folder.
  std::set<std::string> seen_;
  std::set<std::string> made_;                     ///< What was created meanwhile.
  std::map<std::uint32_t, std::string> leaving_;   ///< Those of them that are being renamed.
  std::map<std::string, std::int64_t> unwatched_;  ///< With the time of their last change.
  Result<void> state_;
  std::jthread thread_;
};

}  // namespace opkit
