#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sandbox/broker/ref_tips.hpp"
#include "sandbox/broker/refusal.hpp"
#include "sandbox/broker/resolver.hpp"
#include "sandbox/broker/setting.hpp"

namespace opkit::broker {

/// What the rules say about one place.
struct Ruling {
  Permit permit = Permit::refused;  ///< Never `way_to_grant`.
  Guard guard = Guard::none;
};

/// Every write passes here: it applies the rules to the disk as it is, saves what is at stake, and remembers
/// what was refused. It throws where the rules cannot be applied, which ends the call.
class Gate {
 public:
  Gate(const Setting& setting, const Resolver& resolver);

  [[nodiscard]] const WriteRules& rules() const { return rules_; }
  [[nodiscard]] RefTips& tips() { return tips_; }

  /// `creation` says what would be made, or what is there. Where the sandbox has only a stand-in for a
  /// granted entry's folder, the place moves to the host's.
  OrErrno<Ruling> judge(Place& place, Creation creation);
  /// For a path below one that was judged.
  Ruling judge_below(const std::string& path, EntryKind kind);
  /// Whether the command may write the path, so that the broker also opens it for reading.
  [[nodiscard]] bool is_writable(const std::string& path) const;
  /// Whether the entry is part of the sandbox's own frame. The broker, which is outside, could move a mount.
  [[nodiscard]] bool is_fixed(const Place& place) const;
  [[nodiscard]] bool is_draft(std::string_view path) const;

  /// Before the write. Gives 0 or an errno.
  int save(const std::string& path, const std::optional<FileStatus>& status, Ruling ruling, Stake stake);
  /// After it, with its errno or 0, which it passes on.
  int conclude(int error, const Place& place);
  /// The same where the name is then free: whatever takes it is not the command's.
  int conclude_removal(int error, const Place& place);

  /// Notes the refusal, and gives the errno for it.
  int refuse(const std::string& path, Creation creation = {});
  /// The same for a path that leads nowhere, if that is only because the sandbox does not show its folder.
  int refuse_unseen(const Unresolved& unresolved, Creation creation = {});
  void drop(const std::string& path);

  /// What the command has made at the top of its own folders and left there, but for dot files.
  [[nodiscard]] Strings left_in_scratch() const;
  [[nodiscard]] std::vector<Refusal> refusals();
  /// At the end: removes the drafts that were never renamed onto a grant.
  std::vector<Refusal> finish();

 private:
  void note(const std::string& path, Refusal::Cause cause, std::string grant);
  [[nodiscard]] bool lacks_folder(const Place& place) const;
  void learn_obeyed_paths();

  const Setting& setting_;
  const Resolver& resolver_;
  WriteRules rules_;
  RefTips tips_;
  bool knows_obeyed_paths_ = false;
  std::set<std::string, std::less<>> ways_;  ///< Folders that the command made on the way to a grant.
  std::set<std::string, std::less<>> drafts_;
  std::set<std::string, std::less<>> unseen_;  ///< Refused only because their folder is the host's.
  std::set<std::string> made_in_scratch_;
  std::vector<Refusal> refusals_;
};

inline EntryKind kind_of(mode_t mode) {
  if (S_ISLNK(mode)) return EntryKind::link;
  return S_ISDIR(mode) ? EntryKind::folder : EntryKind::file;
}

}  // namespace opkit::broker
