#include "call/changes.hpp"

#include <algorithm>
#include <map>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"
#include "sandbox/policy/resolved_grants.hpp"

namespace opkit {
namespace {

constexpr std::size_t most_named_changes = 3;

std::string shown_path(const Context& context, const Masker& masker, const std::string& path) {
  return to_utf8(masker.mask(spell_path(context, path)));
}

// git's own files count as the one path `.git`.
std::string git_folder_above(const Context& context, const std::string& path) {
  const auto at =
      (path + '/')
          .find("/.git/", is_within(path, context.workspace) ? context.workspace.size() : path.size());
  return at == std::string::npos ? join_path(context.workspace, ".git")
                                 : path.substr(0, at + std::string_view("/.git").size());
}

bool loses_content(const JournalEntry& entry) {
  const bool is_rewritten = entry.copy != 0 || entry.is_unsaved || entry.before.target != entry.after.target;
  return entry.before.mode != 0 && !S_ISDIR(entry.before.mode) && (entry.after.mode == 0 || is_rewritten);
}

// A larger file is not read for this, and counts as overwritten.
bool was_only_appended_to(const Journal& journal, const JournalEntry& entry) {
  constexpr std::size_t most_compared = 4 * mib;
  if (entry.copy == 0 || !S_ISREG(entry.after.mode) || entry.after.size <= entry.before.size) return false;
  const auto now = read_file(entry.path, most_compared);
  const auto earlier = now ? read_file(journal.copy_path(entry), most_compared) : now;
  return earlier && now->starts_with(*earlier);
}

enum class Rank : std::uint8_t { lost_source, source, git, ignored };

struct RankedChange {
  Rank rank;
  std::string path;
  ChangeKind kind;
  const JournalEntry* entry = nullptr;  // Null for git's folder.
};

std::vector<RankedChange> rank_changes(const Context& context, const std::vector<JournalEntry>& entries) {
  std::vector<RankedChange> changes;
  std::map<std::string, ChangeKind> git_folders;
  for (const auto& entry : entries) {
    if (!entry.is_changed) continue;
    const ChangeKind kind = kind_of_change(entry);
    if (entry.worth == Worth::git) {
      std::string folder = git_folder_above(context, entry.path);
      const bool is_whole = folder == entry.path;
      git_folders.try_emplace(std::move(folder), is_whole ? kind : ChangeKind::modified);
      continue;
    }
    if (is_implied_folder(entry, entries)) continue;
    const Rank of_source = loses_content(entry) ? Rank::lost_source : Rank::source;
    changes.push_back({entry.worth == Worth::source ? of_source : Rank::ignored, entry.path, kind, &entry});
  }
  for (const auto& [folder, kind] : git_folders)
    changes.push_back({kind == ChangeKind::deleted ? Rank::lost_source : Rank::git, folder, kind});
  std::ranges::sort(changes, {},
                    [](const RankedChange& change) { return std::tie(change.rank, change.path); });
  return changes;
}

Changes fit_changes(const Context& context, const std::vector<RankedChange>& ranked, const Masker& masker,
                    std::size_t budget) {
  constexpr std::size_t bytes_around_a_path = 32;
  Changes changes;
  std::size_t size = 0;
  for (const auto& change : ranked) {
    std::string path = shown_path(context, masker, change.path);
    size += path.size() + bytes_around_a_path;
    if (size > budget) break;
    changes.listed.push_back({std::move(path), change.kind});
  }
  changes.omitted = ranked.size() - changes.listed.size();
  std::ranges::sort(changes.listed, {}, &FileChange::path);
  return changes;
}

}  // namespace

ChangeKind kind_of_change(const JournalEntry& entry) {
  if (entry.before.mode == 0) return ChangeKind::added;
  return entry.after.mode == 0 ? ChangeKind::deleted : ChangeKind::modified;
}

bool is_implied_folder(const JournalEntry& entry, const std::vector<JournalEntry>& entries) {
  if (!S_ISDIR(entry.before.mode | entry.after.mode) || kind_of_change(entry) == ChangeKind::modified)
    return false;
  const auto inside = std::ranges::lower_bound(entries, entry.path + '/', {}, &JournalEntry::path);
  return inside != entries.end() && is_within(inside->path, entry.path);
}

Changes list_changes(const Context& context, const std::vector<JournalEntry>& entries, const Masker& masker,
                     std::size_t budget) {
  return fit_changes(context, rank_changes(context, entries), masker, budget);
}

void note_unsaved(const Context& context, const Journal& journal, const Masker& masker, CallResult& result) {
  Strings unsaved;
  for (const auto& entry : journal.entries) {
    if (entry.is_changed && entry.is_unsaved)
      unsaved.push_back(
          unsaved.size() < most_named_changes ? in_quotes(shown_path(context, masker, entry.path)) : "");
  }
  if (!unsaved.empty())
    result.notes.push_back("too large to save, or unreadable, so undo cannot bring back " +
                           list_some(unsaved, most_named_changes));
}

void report_changes(const Context& context, const Journal& journal, const Masker& masker, std::size_t budget,
                    CallResult& result) {
  const auto ranked = rank_changes(context, journal.entries);
  result.changes = fit_changes(context, ranked, masker, budget);
  Strings lost;
  for (const auto& change : ranked) {
    if (change.rank != Rank::lost_source) break;
    if (change.entry != nullptr && was_only_appended_to(journal, *change.entry)) continue;
    lost.emplace_back();
    if (lost.size() > most_named_changes) continue;
    lost.back() = fmt::format("{} {}", change.kind == ChangeKind::deleted ? "deleted" : "overwrote",
                              utf8_head(shown_path(context, masker, change.path), longest_quote));
  }
  if (!lost.empty() && !journal.folder.empty())
    result.details["undoable"] = list_some(lost, most_named_changes);
  note_unsaved(context, journal, masker, result);
}

}  // namespace opkit
