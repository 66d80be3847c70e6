#include "call/changes.hpp"

#include <algorithm>
#include <map>

#include "core/base/paths.hpp"
#include "core/op/names.hpp"
#include "sandbox/policy/resolved_grants.hpp"

namespace opkit {
namespace {

ChangeKind kind_of_change(const JournalEntry& entry) {
  if (entry.before.mode == 0) return ChangeKind::added;
  return entry.after.mode == 0 ? ChangeKind::deleted : ChangeKind::modified;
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

enum class Rank : std::uint8_t { lost_source, source, git, ignored };

struct RankedChange {
  Rank rank;
  std::string path;
  ChangeKind kind;
};

std::vector<RankedChange> list_changes(const Context& context, const std::vector<JournalEntry>& entries) {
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
    // A folder that came or went is listed only if nothing in it is.
    if (S_ISDIR(entry.before.mode | entry.after.mode) && kind != ChangeKind::modified) {
      const auto inside = std::ranges::lower_bound(entries, entry.path + '/', {}, &JournalEntry::path);
      if (inside != entries.end() && is_within(inside->path, entry.path)) continue;
    }
    const Rank of_source = loses_content(entry) ? Rank::lost_source : Rank::source;
    changes.push_back({entry.worth == Worth::source ? of_source : Rank::ignored, entry.path, kind});
  }
  for (const auto& [folder, kind] : git_folders)
    changes.push_back({kind == ChangeKind::deleted ? Rank::lost_source : Rank::git, folder, kind});
  return changes;
}

}  // namespace

void report_changes(const Context& context, const Journal& journal, const Masker& masker, std::size_t budget,
                    CallResult& result) {
  constexpr std::size_t bytes_around_a_path = 32;
  constexpr std::size_t most_named = 3;
  const auto shown = [&](const std::string& path) { return to_utf8(masker.mask(spell_path(context, path))); };
  auto ranked = list_changes(context, journal.entries);
  std::ranges::sort(ranked, {},
                    [](const RankedChange& change) { return std::tie(change.rank, change.path); });
  Changes& changes = result.changes.emplace();
  Strings lost;
  std::size_t size = 0;
  for (const auto& change : ranked) {
    if (size <= budget) {
      std::string path = shown(change.path);
      size += path.size() + bytes_around_a_path;
      if (size <= budget) changes.listed.push_back({std::move(path), change.kind});
    }
    if (change.rank != Rank::lost_source) continue;
    const char* verb = change.kind == ChangeKind::deleted ? "deleted " : "overwrote ";
    lost.push_back(lost.size() < most_named ? verb + std::string(utf8_head(shown(change.path), longest_quote))
                                            : "");
  }
  changes.omitted = ranked.size() - changes.listed.size();
  std::ranges::sort(changes.listed, {}, &FileChange::path);
  if (!lost.empty() && !journal.folder.empty()) result.details["undoable"] = list_some(lost, most_named);
  Strings unsaved;
  for (const auto& entry : journal.entries) {
    if (entry.is_changed && entry.is_unsaved)
      unsaved.push_back(unsaved.size() < most_named ? in_quotes(shown(entry.path)) : "");
  }
  if (!unsaved.empty())
    result.notes.push_back("too large to save, or unreadable, so undo cannot bring back " +
                           list_some(unsaved, most_named));
}

}  // namespace opkit
