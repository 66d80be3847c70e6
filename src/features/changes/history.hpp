#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/journal/exact_paths.hpp"
#include "sandbox/journal/journal.hpp"

namespace opkit {

/// Which changes `diff` or `undo` is about.
struct ChangeQuery {
  std::string id;      ///< Empty for the latest call that changed one of the paths.
  Strings paths;       ///< Absolute. None for all.
  bool since = false;  ///< All later calls too.
  std::string until;   ///< With `since`: the last call to take, if not the latest.
  /// The running call that asks, if one does. What it has changed so far counts as if it had ended.
  std::string own_call;
};

/// What the chosen calls together did to one path.
struct PathChange {
  JournalEntry entry;         ///< With the earliest `before` and the latest `after`.
  bool is_rewritten = false;  ///< It was a file, and more than its mode or time was at stake.
  std::string copy;           ///< Of that file, if one is still kept.
  /// Set where opkit was killed, so that there is no `after`: the call changed nothing later than this.
  std::optional<std::int64_t> written_until;
  bool has_gap = false;  ///< Someone else changed it between two of the calls.

  [[nodiscard]] bool is_as_before(const FoundPath& now) const;
};

/// The journals of some calls, and what later journals know about the same paths.
class History {
 public:
  /// `empty` where the call changed nothing, and `not_found` where it is unknown or has expired.
  static Result<History> read(const Context& context, const ChangeQuery& query);

  /// The oldest first, and never none.
  [[nodiscard]] const std::vector<Journal>& calls() const { return calls_; }
  [[nodiscard]] const std::string& first_id() const { return ids_.front(); }
  [[nodiscard]] const Strings& ids() const { return ids_; }
  /// As in "call 7k2mq9x4bd1c and 2 later calls".
  [[nodiscard]] std::string in_words() const;
  /// One of the calls that has not ended, or "".
  [[nodiscard]] const std::string& running_id() const { return running_id_; }
  /// Whether the query takes in a call whose journal has expired.
  [[nodiscard]] bool lacks_a_call() const { return lacks_a_call_; }

  /// Sorted by path. With the removed folders above the query's paths.
  [[nodiscard]] const std::vector<PathChange>& changes() const { return changes_; }

  /// Whether the path holds what the calls left there.
  bool is_as_left(const PathChange& change, const FoundPath& now);
  /// Whether it holds what a killed undo left there.
  bool is_half_undone(const std::string& path, const FoundPath& now);
  /// What the calls left at a path that has changed since, if that is known.
  std::optional<PathState> left_at(const PathChange& change);
  /// A copy that a later call saved of that version of a file, or "".
  std::string later_copy(const std::string& path, const PathState& version);
  const std::deque<Journal>& later_calls();

 private:
  using Mention = std::pair<const Journal*, const JournalEntry*>;
  const std::vector<Mention>& later_mentions(const std::string& path);
  void merge(const Context& context, const Strings& paths);

  std::vector<Journal> calls_;
  Strings ids_;
  std::string running_id_;
  bool lacks_a_call_ = false;
  std::vector<PathChange> changes_;
  std::vector<StoredJournal> unread_;  ///< Later ones. Most answers need none of them.
  std::deque<Journal> later_;
  std::map<std::string, std::vector<Mention>> mentions_;
};

/// The latest journal, if it is that of an undo that was killed. Its header says what that was undoing.
std::optional<std::pair<std::string, Json>> killed_undo(const Context& context);

}  // namespace opkit
