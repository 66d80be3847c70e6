#include "features/changes/history.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/store/records.hpp"
#include "sandbox/journal/file_bytes.hpp"
#include "sandbox/journal/git_index.hpp"
#include "sandbox/journal/retention.hpp"
#include "sandbox/policy/resolved_grants.hpp"

namespace opkit {
namespace {

using StoredJournals = std::vector<StoredJournal>;

// A call shows that it is alive four times a second.
std::int64_t last_possible_write(const Journal& journal) {
  constexpr std::int64_t slack = 1'000'000'000;
  return PathState::of(journal.folder + "/journal").value_or(PathState{}).modified + slack;
}

bool is_written_by(std::int64_t time, const FoundPath& now) {
  return !now.status || S_ISDIR(now.state.mode) || change_time(*now.status) <= time;
}

// A linked copy is the file itself, which may have been written under another name.
std::string intact_copy(const Journal& journal, const JournalEntry& entry) {
  std::string path = journal.copy_path(entry);
  const PathState copy = entry.copy != 0 ? PathState::of(path).value_or(PathState{}) : PathState{};
  const bool has_changed =
      entry.is_linked && (copy.size != entry.before.size || copy.modified != entry.before.modified);
  return S_ISREG(copy.mode) && !has_changed ? path : "";
}

bool follows_on(const PathChange& earlier, const Journal& journal, const JournalEntry& entry) {
  if (earlier.written_until)
    return !S_ISREG(entry.before.mode) || entry.before.modified <= *earlier.written_until;
  const JournalEntry& left = earlier.entry;
  return left.after.is_unknown() || left.after.matches(entry.before) ||
         (!left.staged.empty() && left.staged == staged_digest(journal.copy_path(entry)));
}

// `.git` stands for the repository's data, wherever a worktree keeps it.
bool is_among_paths(const Context& context, const JournalEntry& entry, const Strings& paths) {
  return paths.empty() || std::ranges::any_of(paths, [&](const std::string& path) {
           return is_within(entry.path, path) ||
                  (entry.worth == Worth::git && !is_within(entry.path, context.workspace) &&
                   is_within(context.workspace + "/.git", path));
         });
}

bool is_removed_folder_above(const JournalEntry& entry, const Strings& paths) {
  return S_ISDIR(entry.before.mode) && !S_ISDIR(entry.after.mode) &&
         std::ranges::any_of(paths, [&](const std::string& path) { return is_within(path, entry.path); });
}

// As after `opkit undo > log`, which does not mean that log.
bool is_own_output(const FileStatus& file) {
  return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int fd) {
    FileStatus stream{};
    return fstat(fd, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino;
  });
}

// Until its call ends, a journal also lists what has been put back, or was only written again.
void note_what_has_changed(Journal& journal) {
  ExactPaths disk(ClosedFolders::stay);
  for (auto& entry : journal.entries) {
    const auto now = disk.look(entry.path);
    if (!now) continue;
    const PathChange change{.entry = entry, .is_rewritten = true, .copy = intact_copy(journal, entry)};
    const bool is_index = entry.worth == Worth::git && name_of(entry.path) == "index";
    const std::string staged = is_index ? staged_digest(entry.path) : "";
    entry.is_changed = !change.is_as_before(*now) && !(now->status && is_own_output(*now->status)) &&
                       (staged.empty() || staged != staged_digest(change.copy));
  }
}

// Without its file, opkit was killed before the first write, or is about to make it.
Result<Journal> read_if_begun(const StoredJournal& stored, const ChangeQuery& query) {
  auto journal = read_journal(stored.folder);
  if (journal && stored.call_id == query.own_call && !journal->is_finished()) note_what_has_changed(*journal);
  const auto file = journal ? std::nullopt : status_of(stored.folder + "/journal");
  if (journal || (file && file->st_size > 0)) return journal;
  return Journal{stored.folder, Json::object()};
}

Result<std::size_t> find_latest(const Context& context, const StoredJournals& stored,
                                const ChangeQuery& query) {
  const Strings& paths = query.paths;
  const auto changes_any = [&](const Journal& journal) {
    return std::ranges::any_of(journal.entries, [&](const JournalEntry& entry) {
      return entry.is_changed && is_among_paths(context, entry, paths);
    });
  };
  const auto own = std::ranges::find(stored, query.own_call, &StoredJournal::call_id);
  for (std::size_t at = stored.size(); at-- > 0;) {
    const auto journal = read_if_begun(stored[at], query);
    if (!journal) return fail(journal.error());
    if (!changes_any(*journal)) continue;
    // In `rm a; opkit undo; rm b; opkit undo`, the latest change is in the older journal.
    const bool has_gone_on = own != stored.end() &&
                             member(journal->header, "undoes") == Json::array({own->call_id}) &&
                             read_if_begun(*own, query).map(changes_any).value_or(false);
    return has_gone_on ? static_cast<std::size_t>(own - stored.begin()) : at;
  }
  if (paths.empty()) return fail(Outcome::empty, "no call's changes are kept for this workspace");
  return fail(Outcome::not_found,
              "no call whose changes are kept has changed " + in_quotes(spell_path(context, paths[0])),
              "give a call's id or a path; the log lists the calls");
}

// The log says why a call has no journal. With `since` it still marks a moment.
Result<std::size_t> find_by_record(const Context& context, const StoredJournals& stored,
                                   const ChangeQuery& query) {
  const auto records = read_records(context, {.limit = 1, .id = query.id});
  if (!records) return fail(records.error());
  if (records->empty()) {
    return fail(Outcome::not_found,
                fmt::format("no call {} has ended or changed anything in this workspace", query.id),
                "the log lists the calls");
  }
  const Json& record = records->front();
  if (!record.contains("mode") && !member(record, "changes").empty())
    return fail(Outcome::not_found, fmt::format("what call {} changed is no longer kept", query.id));
  if (!record.contains("mode") && record.contains("sandbox") && !record.contains("changes"))
    return fail(Outcome::not_found,
                fmt::format("call {} ran without a journal, so what it changed is not known", query.id));
  const WallTime start = parse_time(text_member(record, "time")).value_or(WallTime::max());
  const auto next = std::ranges::lower_bound(stored, start, {}, &StoredJournal::first_write);
  if (query.since && next != stored.end()) return next - stored.begin();
  return fail(Outcome::empty, fmt::format("call {} changed nothing", query.id));
}

Result<std::size_t> find_first(const Context& context, const StoredJournals& stored,
                               const ChangeQuery& query) {
  if (query.id.empty()) return find_latest(context, stored, query);
  const auto found = std::ranges::find(stored, query.id, &StoredJournal::call_id);
  if (found == stored.end()) return find_by_record(context, stored, query);
  return found - stored.begin();
}

}  // namespace

bool PathChange::is_as_before(const FoundPath& now) const {
  // Where only a mode or a time was set, later edits are no matter.
  if (S_ISREG(entry.before.mode) && !is_rewritten && now.state.modified != entry.after.modified)
    return now.state.mode == entry.before.mode;
  // The file clock is coarse, so the bytes decide where they can.
  if (copy.empty() || !S_ISREG(now.state.mode)) return entry.before.matches(now.state);
  if (now.state.mode != entry.before.mode || now.state.size != entry.before.size) return false;
  const bool is_closed = (now.state.mode & S_IRUSR) == 0;
  return (is_closed && entry.before.matches(now.state)) || have_same_bytes(copy, entry.path);
}

Result<History> History::read(const Context& context, const ChangeQuery& query) {
  const auto stored =
      require_state(context).and_then([&] { return stored_journals(journals_folder(context)); });
  const auto found = stored.and_then([&](const auto& all) { return find_first(context, all, query); });
  if (!found) return fail(found.error());
  // An undo that finished a killed one is one deed with it.
  std::size_t first = *found;
  while (first > 0 &&
         text_member((*stored)[first].header().value_or(Json()), "finishes") == (*stored)[first - 1].call_id)
    --first;
  const auto last = std::ranges::find(*stored, query.until, &StoredJournal::call_id) - stored->begin();
  const std::size_t end = std::clamp<std::size_t>(query.since ? last + 1 : 0, *found + 1, stored->size());
  History history;
  for (std::size_t at = first; at < end; ++at) {
    const StoredJournal& call = (*stored)[at];
    if (call.call_id != query.own_call && call.is_open()) history.running_id_ = call.call_id;
    auto journal = read_if_begun(call, query);
    if (!journal) return fail(journal.error());
    history.calls_.push_back(std::move(*journal));
    history.ids_.push_back(call.call_id);
  }
  history.unread_.assign(stored->begin() + static_cast<std::ptrdiff_t>(end), stored->end());
  history.lacks_a_call_ = query.since && latest_removed_journal(context) > (*stored)[first].first_write;
  history.merge(context, query.paths);
  for (const auto& path : query.paths) {
    if (std::ranges::any_of(history.changes_, [&](const PathChange& change) {
          return is_among_paths(context, change.entry, {path});
        }))
      continue;
    return fail(Outcome::not_found, fmt::format("{} did not change {}", history.in_words(),
                                                in_quotes(spell_path(context, path))));
  }
  return history;
}

void History::merge(const Context& context, const Strings& paths) {
  std::map<std::string_view, PathChange> by_path;
  for (const auto& journal : calls_) {
    const auto written_until =
        journal.is_finished() ? std::nullopt : std::optional(last_possible_write(journal));
    for (const auto& entry : journal.entries) {
      const auto known = by_path.find(entry.path);
      const bool is_wanted = is_among_paths(context, entry, paths) || is_removed_folder_above(entry, paths);
      if (known == by_path.end() && (!entry.is_changed || !is_wanted)) continue;
      const bool is_first = known == by_path.end();
      PathChange& change = is_first ? by_path[entry.path] = {entry} : known->second;
      change.has_gap = change.has_gap || (!is_first && !follows_on(change, journal, entry));
      change.entry.after = entry.after;
      change.entry.staged = entry.staged;
      change.entry.worth = std::max(change.entry.worth, entry.worth);
      change.written_until = written_until;
      if (change.is_rewritten || !S_ISREG(change.entry.before.mode)) continue;
      change.is_rewritten = entry.copy != 0 || entry.is_unsaved;
      change.copy = intact_copy(journal, entry);
    }
  }
  for (auto& [path, change] : by_path) {
    const bool came_and_went =
        !change.written_until && (change.entry.before.mode | change.entry.after.mode) == 0;
    if (!came_and_went) changes_.push_back(std::move(change));
  }
}

std::string History::in_words() const {
  return "call " + first_id() + (ids_.size() > 1 ? " and " + counted(ids_.size() - 1, "later call") : "");
}

// One that cannot be read only leaves a path looking changed.
const std::deque<Journal>& History::later_calls() {
  for (const auto& stored : std::exchange(unread_, {})) {
    const Journal& journal = later_.emplace_back(read_journal(stored.folder).value_or(Journal()));
    for (const auto& entry : journal.entries) {
      if (std::ranges::binary_search(
              changes_, entry.path, {},
              [](const PathChange& change) -> const std::string& { return change.entry.path; }))
        mentions_[entry.path].emplace_back(&journal, &entry);
    }
  }
  return later_;
}

const std::vector<History::Mention>& History::later_mentions(const std::string& path) {
  later_calls();
  return mentions_[path];
}

std::string History::later_copy(const std::string& path, const PathState& version) {
  // A change of mode alone saves nothing, and leaves the same content under another mode.
  PathState content = version;
  for (const auto& [journal, entry] : later_mentions(path)) {
    if (!entry->before.matches(content)) continue;
    if (std::string copy = intact_copy(*journal, *entry); !copy.empty()) return copy;
    if (entry->copy == 0 && !entry->is_unsaved && S_ISREG(entry->after.mode)) content = entry->after;
  }
  return {};
}

std::optional<PathState> History::left_at(const PathChange& change) {
  if (!change.written_until) return change.entry.after;
  const auto& mentions = later_mentions(change.entry.path);
  if (mentions.empty() || !follows_on(change, *mentions[0].first, *mentions[0].second)) return std::nullopt;
  return mentions[0].second->before;
}

bool History::is_as_left(const PathChange& change, const FoundPath& now) {
  if (change.written_until && is_written_by(*change.written_until, now)) return true;
  const auto left = left_at(change);
  if (!left) return false;
  if (left->is_unknown() || left->matches(now.state)) return true;
  if (!S_ISREG(left->mode) || left->mode != now.state.mode) return false;
  const JournalEntry& entry = change.entry;
  if (!entry.staged.empty() && entry.staged == staged_digest(entry.path)) return true;
  return left->size == now.state.size && have_same_bytes(later_copy(entry.path, *left), entry.path);
}

bool History::is_half_undone(const std::string& path, const FoundPath& now) {
  const auto& mentions = later_mentions(path);
  const Journal* last = mentions.empty() ? nullptr : mentions.back().first;
  return last != nullptr && !last->is_finished() && member(last->header, "undoes") == Json(ids_) &&
         is_written_by(last_possible_write(*last), now);
}

std::optional<std::pair<std::string, Json>> killed_undo(const Context& context) {
  const auto stored = stored_journals(journals_folder(context)).value_or(StoredJournals());
  if (stored.empty() || stored.back().is_open()) return std::nullopt;
  Json header = stored.back().header().value_or(Json());
  if (!header.contains("undoes") || header.contains("finished")) return std::nullopt;
  return std::pair(stored.back().call_id, std::move(header));
}

}  // namespace opkit
