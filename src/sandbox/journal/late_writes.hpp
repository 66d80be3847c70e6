#pragma once

#include <map>
#include <set>
#include <string>

#include "core/base/text.hpp"
#include "sandbox/journal/journal.hpp"

namespace opkit {

/// Tells a call's own writes from those of others, once it has answered and its processes live on. A path is
/// the call's from its write until no one has the file open for writing. Then the path is *settled*.
class LateWrites {
 public:
  /// The call has written there, and may not be done.
  void expect(const std::string& path) { busy_.try_emplace(path); }
  /// The call is about to write where `now` stands. `left` is what it had left there, if the path is settled.
  void begin_write(const std::string& path, const PathState& left, const PathState& now, bool is_in_place);
  void end_writes() { under_way_.clear(); }

  /// Gives the paths that have settled since it was last asked, sorted.
  Strings settle();

  [[nodiscard]] bool is_settled(const std::string& path) const { return !busy_.contains(path); }
  /// Whether someone else may have written in between, so that the call's part is not known.
  [[nodiscard]] bool is_mixed(const std::string& path) const { return mixed_.contains(path); }

 private:
  struct BusyPath {
    std::uint64_t inode = 0;  ///< Of the file that was seen open, or 0.
    int watch = -1;
    int own_closes = 0;  ///< Those still to come, from the call's further opens of that file.
  };

  std::set<int> closed_watches();
  bool is_still_busy(const std::string& path, BusyPath& busy, const std::set<int>& closed);
  void let_go(BusyPath& busy);

  std::map<std::string, BusyPath> busy_;
  std::set<std::string> under_way_;
  std::set<std::string> mixed_;
  Fd events_;
};

}  // namespace opkit
