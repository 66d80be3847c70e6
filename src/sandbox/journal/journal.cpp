#include "sandbox/journal/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

// Fields end in NUL. An entry has five: its numbers, its path, two link targets and a digest.
constexpr std::string_view journal_version = "opkit-journal 1";
constexpr std::size_t entry_fields = 5;

tl::unexpected<Error> damaged_journal(const std::string& folder) {
  return fail(Outcome::unavailable, "the journal in " + folder + " is damaged, or of a later opkit");
}

Result<Json> take_header(std::string_view& rest, const std::string& folder) {
  const bool is_ours = take_until(rest, '\0') == journal_version;
  auto header = parse_json(take_until(rest, '\0'));
  return is_ours && header ? std::move(header) : damaged_journal(folder);
}

std::string numbers_of(const PathState& version) {
  return fmt::format("{} {} {} {} {} {}", version.mode, version.size, version.modified, version.inode,
                     version.owner, version.group);
}

std::optional<JournalEntry> decode_entry(std::array<std::string_view, entry_fields> fields) {
  bool is_sound = true;
  const auto next = [&]<class Number>(Number& number) {
    const auto value = parse_number<Number>(take_until(fields[0], ' '));
    is_sound = is_sound && value;
    number = value.value_or(0);
  };
  JournalEntry entry{.path = std::string(fields[1]), .staged = std::string(fields[4])};
  for (auto* version : {&entry.before, &entry.after}) {
    next(version->mode);
    next(version->size);
    next(version->modified);
    next(version->inode);
    next(version->owner);
    next(version->group);
  }
  entry.before.target = fields[2];
  entry.after.target = fields[3];
  unsigned worth = 0;
  next(entry.copy);
  next(worth);
  entry.worth = static_cast<Worth>(std::min(worth, static_cast<unsigned>(Worth::source)));
  entry.is_linked = contains(fields[0], "l");
  entry.is_unsaved = contains(fields[0], "u");
  entry.is_changed = contains(fields[0], "c");
  return is_sound && entry.path.starts_with('/') ? std::optional(std::move(entry)) : std::nullopt;
}

}  // namespace

Result<PathState> PathState::of(const std::string& path) {
  return look_up(path).map([&](const auto& status) { return status ? of(path, *status) : PathState{}; });
}

PathState PathState::of(const std::string& path, const FileStatus& status) {
  PathState version{status.st_mode,
                    status.st_size,
                    (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec,
                    status.st_ino,
                    {},
                    status.st_uid,
                    status.st_gid};
  std::error_code gone;
  if (S_ISLNK(status.st_mode)) version.target = std::filesystem::read_symlink(path, gone).string();
  return version;
}

bool PathState::matches(const PathState& other) const {
  return mode == other.mode && target == other.target &&
         (!S_ISREG(mode) || (size == other.size && modified == other.modified));
}

std::string_view name_of(Worth worth) {
  constexpr std::array<std::string_view, 3> names{"ignored", "git", "source"};
  return names.at(static_cast<std::size_t>(worth));
}

std::string Journal::copy_path(const JournalEntry& entry) const {
  return fmt::format("{}/{}/{}", folder, name_of(entry.worth), entry.copy);
}

std::string journals_folder(const Context& context) { return context.workspace_state + "/changes"; }

bool StoredJournal::is_open() const {
  const Fd lock = Fd::open(folder, O_RDONLY | O_DIRECTORY);
  return lock && flock(lock.get(), LOCK_SH | LOCK_NB) != 0;
}

Result<Json> StoredJournal::header() const {
  const Fd file = Fd::open(folder + "/journal", O_RDONLY);
  std::string text;
  for (std::array<char, 512> piece{}; std::ranges::count(text, '\0') < 2;) {
    const auto count = read(file.get(), piece.data(), piece.size());
    if (count <= 0) return damaged_journal(folder);
    text.append(piece.data(), count);
  }
  std::string_view rest = text;
  return take_header(rest, folder);
}

Result<std::vector<StoredJournal>> stored_journals(const std::string& folder) {
  return list_folder(folder).map([&](const FolderEntries& entries) {
    std::vector<StoredJournal> journals;
    for (const auto& entry : entries) {
      std::string_view id = entry.name;
      if (const auto time = parse_number<std::int64_t>(take_until(id, '-')); time && is_id(id))
        journals.push_back(
            {join_path(folder, entry.name), std::string(id), WallTime(std::chrono::nanoseconds(*time))});
    }
    std::ranges::sort(journals, {}, &StoredJournal::first_write);
    return journals;
  });
}

std::string encode_header(const Json& header) {
  return fmt::format("{0}{1}{2}{1}", journal_version, '\0', dump_json(header));
}

std::string encode_entry(const JournalEntry& entry) {
  return fmt::format("{1} {2} {3} {4} {5}{6}{7}{0}{8}{0}{9}{0}{10}{0}{11}{0}", '\0', numbers_of(entry.before),
                     numbers_of(entry.after), entry.copy, static_cast<unsigned>(entry.worth),
                     entry.is_linked ? "l" : "", entry.is_unsaved ? "u" : "", entry.is_changed ? "c" : "",
                     entry.path, entry.before.target, entry.after.target, entry.staged);
}

std::string encode_withdrawal(const std::string& path) {
  return fmt::format("-{0}{1}{0}{0}{0}{0}", '\0', path);
}

Result<Journal> read_journal(const std::string& folder) {
  const auto text = read_file(folder + "/journal", 4 * gib);
  if (!text) return fail(text.error());
  std::string_view rest = *text;
  auto header = take_header(rest, folder);
  if (!header) return fail(header.error());
  std::map<std::string_view, JournalEntry> by_path;
  for (auto left = static_cast<std::size_t>(std::ranges::count(rest, '\0')); left >= entry_fields;
       left -= entry_fields) {
    std::array<std::string_view, entry_fields> fields;
    for (auto& field : fields) field = take_until(rest, '\0');
    if (fields[0] == "-") {
      by_path.erase(fields[1]);
    } else if (auto entry = decode_entry(fields)) {
      by_path[fields[1]] = std::move(*entry);
    } else {
      return damaged_journal(folder);
    }
  }
  Journal journal{folder, std::move(*header)};
  for (auto& [path, entry] : by_path) journal.entries.push_back(std::move(entry));
  return journal;
}

}  // namespace opkit
