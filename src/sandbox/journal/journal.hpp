#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "core/store/context.hpp"
#include "opkit/json.hpp"

// What one call changed, and what was there before. It knows nothing of programs, and little of git.
//
//   <workspace state>/changes/<first write, in ns>-<call id>/
//     journal                      a header, then entries; of two for one path, the later counts
//     source/ git/ ignored/        earlier contents, by number
namespace opkit {

/// What stood at a path.
struct PathState {
  mode_t mode = 0;  ///< Type and permissions; 0 where nothing did.
  std::int64_t size = 0;
  std::int64_t modified = 0;  ///< In nanoseconds.
  std::uint64_t inode = 0;
  std::string target;  ///< Of a link.
  uid_t owner = 0;     ///< Only for making it again: a change of owner alone is not recorded.
  gid_t group = 0;

  /// Fails where the path cannot be looked at.
  static Result<PathState> of(const std::string& path);
  static PathState of(const std::string& path, const FileStatus& status);

  /// Whether it is known to be the same without reading a file.
  [[nodiscard]] bool matches(const PathState& other) const;
  /// It lay in a closed folder, and could not be looked at.
  [[nodiscard]] bool is_unknown() const { return S_ISREG(mode) && inode == 0; }
};

/// What is least worth keeping comes first.
enum class Worth : std::uint8_t { ignored, git, source };

std::string_view name_of(Worth worth);

struct JournalEntry {
  std::string path;  ///< Real.
  PathState before;
  PathState after;         ///< In a finished journal.
  std::uint64_t copy = 0;  ///< The number of the saved content, or 0.
  Worth worth = Worth::source;
  bool is_linked = false;   ///< The saved content is the file itself, and could change under another name.
  bool is_unsaved = false;  ///< Its content was at stake, and too large or unreadable.
  bool is_changed = true;   ///< Else it was only written again. It is kept to show that both are the same.
  std::string staged;       ///< For git's index afterwards: a digest that a mere refresh does not change.
};

struct Journal {
  std::string folder;
  /// With `finished`, `bytes` by worth, and whatever its writer put there.
  Json header;
  std::vector<JournalEntry> entries;  ///< Sorted by path.

  [[nodiscard]] bool is_finished() const { return header.contains("finished"); }
  /// Where an entry's earlier content is, unless retention has removed it.
  [[nodiscard]] std::string copy_path(const JournalEntry& entry) const;
};

std::string journals_folder(const Context& context);

/// A journal's folder, as far as its name tells.
struct StoredJournal {
  std::string folder;
  std::string call_id;
  WallTime first_write;

  /// Whether its call still runs.
  [[nodiscard]] bool is_open() const;
  /// Much quicker than reading it whole.
  [[nodiscard]] Result<Json> header() const;
};

/// The oldest first.
Result<std::vector<StoredJournal>> stored_journals(const std::string& folder);

std::string encode_header(const Json& header);
std::string encode_entry(const JournalEntry& entry);
/// Takes back the entry for a write that then failed.
std::string encode_withdrawal(const std::string& path);
/// An entry that was cut short by a kill is left out: its write never happened.
Result<Journal> read_journal(const std::string& folder);

}  // namespace opkit
