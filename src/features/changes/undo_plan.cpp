#include "features/changes/undo_plan.hpp"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "sandbox/journal/git_index.hpp"
#include "sandbox/journal/journal_writer.hpp"

namespace opkit {
namespace {

// The git folder in whose store a path is an object, a pack or a folder of those; else "".
std::string_view store_holding(const JournalEntry& entry) {
  const std::string_view path = entry.path;
  const auto at = entry.worth == Worth::git ? path.rfind("/objects/") : std::string_view::npos;
  if (at == std::string_view::npos) return {};
  const std::string_view store = path.substr(0, at);
  std::string_view inside = path.substr(at + std::string_view("/objects/").size());
  const std::string_view folder = take_until(inside, '/');
  const bool is_loose =
      folder.size() == 2 && folder.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  // A branch may be named objects/ab.
  const auto git = store.rfind(".git/");
  const bool is_ref = git != std::string_view::npos && contains(store.substr(git), "/refs/");
  return (is_loose || folder == "pack") && !is_ref ? store : "";
}

class UndoPlanner {
 public:
  UndoPlanner(History& history, ExactPaths& disk) : history_(history), disk_(disk) {}

  Result<UndoPlan> plan() && {
    for (const auto& change : history_.changes()) {
      if (change.entry.before.mode == 0) added_.insert(change.entry.path);
      const auto now = disk_.look(change.entry.path);
      if (!now) return fail(now.error());
      judge(change, *now);
    }
    set_aside_unsaved();
    return keep_filled_folders().and_then([&] { return add_missing_folders(); }).map([&] {
      put_in_order();
      return std::move(plan_);
    });
  }

 private:
  void judge(const PathChange& change, const FoundPath& now) {
    const JournalEntry& entry = change.entry;
    if (change.is_as_before(now)) return;
    const std::string_view store = store_holding(entry);
    // Other work may have come to need an object, and its name says what it holds.
    if (!store.empty() && !added_.contains(store) &&
        (now.status || (S_ISREG(entry.before.mode) && !change.is_rewritten)))
      return;
    if (!store.empty() || (!change.has_gap && history_.is_as_left(change, now)) ||
        history_.is_half_undone(entry.path, now)) {
      steps_.emplace(entry.path, step_for(change, now));
    } else if (!is_refreshed_index(change)) {
      plan_.stale.push_back(entry.path);
    }
  }

  static bool is_refreshed_index(const PathChange& change) {
    if (change.entry.worth != Worth::git || name_of(change.entry.path) != "index") return false;
    const std::string staged = staged_digest(change.entry.path);
    return !staged.empty() && staged == staged_digest(change.copy);
  }

  static UndoStep step_for(const PathChange& change, const FoundPath& now) {
    const JournalEntry& entry = change.entry;
    const PathState& target = entry.before;
    UndoStep step{entry.path, Restoring::remove, now, target, entry.worth, change.copy};
    if (target.mode == 0) return step;
    const bool is_same_kind = (now.state.mode & S_IFMT) == (target.mode & S_IFMT);
    if (!S_ISREG(target.mode)) {
      step.how = is_same_kind && !S_ISLNK(target.mode) ? Restoring::mode : Restoring::make;
    } else if (!change.is_rewritten && is_same_kind) {
      step.how = Restoring::mode;
      step.keeps_time = change.written_until || now.state.modified == entry.after.modified;
    } else {
      choose_way_for_file(step);
    }
    return step;
  }

  // A build must notice that a source is back. A link spares copying what is large or many.
  static void choose_way_for_file(UndoStep& step) {
    const PathState saved = PathState::of(step.source).value_or(PathState{});
    const bool is_bulk = step.worth == Worth::ignored || std::cmp_greater(saved.size, max_copied_file);
    const bool is_the_file = saved.inode == step.target.inode && saved.modified == step.target.modified;
    step.how = is_the_file && (is_bulk || access(step.source.c_str(), R_OK) != 0) ? Restoring::link
                                                                                  : Restoring::copy;
    const auto& status = step.now.status;
    if (!is_the_file && status && S_ISREG(status->st_mode) && status->st_ino == step.target.inode &&
        status->st_nlink > 1)
      step.how = Restoring::in_place;
    step.keeps_time = step.worth != Worth::source || step.how == Restoring::link;
  }

  // Whether it lies in a folder that must make way for something else.
  [[nodiscard]] bool is_in_the_way(std::string_view path) const {
    for (path = parent_of(path); path.size() > 1; path = parent_of(path)) {
      const auto above = steps_.find(path);
      if (above != steps_.end() && above->second.target.mode != 0 && !S_ISDIR(above->second.target.mode))
        return true;
    }
    return false;
  }

  void set_aside_unsaved() {
    std::map<std::uint64_t, const UndoStep*> leaving;
    for (const auto& [path, step] : steps_) {
      if (step.how == Restoring::remove && S_ISREG(step.now.state.mode))
        leaving[step.now.state.inode] = &step;
    }
    bool lacks_git_file = false;
    for (auto& [path, step] : steps_) {
      if (!S_ISREG(step.target.mode) || step.how == Restoring::mode || !step.source.empty()) continue;
      // A file that was only moved needs no copy.
      const auto moved = leaving.find(step.target.inode);
      if (moved != leaving.end() && moved->second->now.state.matches(step.target) &&
          !is_in_the_way(moved->second->path)) {
        step.source = moved->second->path;
        step.how = Restoring::link;
        step.keeps_time = true;
        continue;
      }
      (step.worth == Worth::ignored ? plan_.unsaved_ignored : plan_.unsaved).push_back(path);
      lacks_git_file = lacks_git_file || step.worth == Worth::git;
    }
    for (const auto* paths : {&plan_.unsaved, &plan_.unsaved_ignored}) {
      for (const auto& path : *paths) steps_.erase(path);
    }
    // Half of git's files would be a broken repository.
    if (lacks_git_file)
      std::erase_if(steps_, [](const auto& step) { return step.second.worth == Worth::git; });
  }

  Result<void> keep_filled_folders() {
    std::set<std::string> staying;
    for (const auto& [path, step] : std::views::reverse(steps_)) {
      if (!S_ISDIR(step.now.state.mode) || S_ISDIR(step.target.mode)) continue;
      const auto names = disk_.names_in(path);
      if (!names) return fail(names.error());
      for (const auto& name : *names) {
        const std::string inside = join_path(path, name);
        const bool is_others = !steps_.contains(inside);
        if (!is_others && !staying.contains(inside)) continue;
        staying.insert(path);
        if (step.target.mode != 0) plan_.stale.push_back(inside);
        if (is_others && (plan_.filled_folders.empty() || plan_.filled_folders.back() != path))
          plan_.filled_folders.push_back(path);
      }
    }
    for (const auto& path : staying) steps_.erase(path);
    return {};
  }

  // git and others remove a folder that has become empty.
  Result<void> add_missing_folders() {
    constexpr mode_t usual_mode = S_IFDIR | 0755;
    std::set<std::string> wanted;
    for (const auto& [path, step] : steps_) {
      if (step.how != Restoring::remove) wanted.emplace(parent_of(path));
    }
    while (!wanted.empty()) {
      const std::string path = wanted.extract(std::prev(wanted.end())).value();
      if (steps_.contains(path) || path == "/") continue;
      const auto now = disk_.look(path);
      if (!now) return fail(now.error());
      if (now->status && !S_ISDIR(now->state.mode)) plan_.stale.push_back(path);
      if (now->status) continue;
      steps_.emplace(
          path,
          UndoStep{path, Restoring::make, {}, {.mode = usual_mode, .owner = geteuid(), .group = getegid()}});
      wanted.emplace(parent_of(path));
    }
    return {};
  }

  // Files come back before others go, so that a kill in between loses nothing.
  void put_in_order() {
    std::vector<UndoStep> last;
    for (const auto& [path, step] : std::views::reverse(steps_)) {
      if (step.how == Restoring::remove) (is_in_the_way(path) ? plan_.steps : last).push_back(step);
    }
    for (auto& [path, step] : steps_) {
      if (step.how != Restoring::remove) plan_.steps.push_back(std::move(step));
    }
    std::ranges::move(last, std::back_inserter(plan_.steps));
    std::ranges::sort(plan_.stale);
    plan_.stale.erase(std::ranges::unique(plan_.stale).begin(), plan_.stale.end());
  }

  History& history_;
  ExactPaths& disk_;
  std::set<std::string_view> added_;
  std::map<std::string, UndoStep, std::less<>> steps_;
  UndoPlan plan_;
};

}  // namespace

Result<UndoPlan> plan_undo(History& history, ExactPaths& disk) { return UndoPlanner(history, disk).plan(); }

}  // namespace opkit
