#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "sandbox/journal/journal.hpp"
#include "sandbox/journal/late_writes.hpp"

namespace opkit {

inline constexpr std::uint64_t max_copied_file = 128 * mib;

/// What a write is about to do to the file at a path.
enum class Stake : std::uint8_t {
  mode,     ///< Its content stays.
  content,  ///< It may be written in place.
  move,     ///< It lives on under another name.
  name,     ///< It goes away.
};

/// Saves what is at a path before a call first changes it. Nothing is stored until then. Where the context
/// keeps no records it only lists the changes. Used by one thread at a time.
class JournalWriter {
 public:
  JournalWriter(const Context& context, std::string call_id, Json header = Json::object());

  /// `status` is that of what is there. Gives 0, or the errno with which the write must be refused.
  int save(const std::string& path, const std::optional<FileStatus>& status, Stake stake);
  /// Says whether the write that the last saves were for has happened.
  void conclude(bool happened);
  /// The call has removed what was at the path. Until its next save there, what appears is someone else's.
  void note_gone(const std::string& path);

  /// Why a write was refused, or the journal could not be stored.
  [[nodiscard]] const std::string& fault() const { return fault_; }

  /// While the call runs, on any thread. After a kill, what changed later than this is not the call's.
  void note_alive() const;

  /// What has changed until now. The call goes on, and from here on others are expected to write too.
  Journal so_far();
  /// Often, after `so_far`, on any thread: notes what the call has left where it has stopped writing.
  void settle();
  /// Once nothing writes any more. The journal stays stored if it holds anything; else it has no folder.
  Journal finish();

 private:
  /// A file with several names, which the call may have changed in place under one of them.
  struct SharedFile {
    PathState before;
    std::string saved_as;  ///< The path whose entry has its content.
  };

  SharedFile* shared_file(const std::string& path, const FileStatus& status, Stake stake);
  bool share_content(JournalEntry& entry, SharedFile& shared);
  int open_folder();
  int append(const std::string& record);
  void note_use(const std::string& path);
  int store(JournalEntry& entry, const FileStatus* file, SharedFile* shared, Stake stake);
  int keep_content(JournalEntry& entry, const FileStatus& status, Stake stake);
  bool link_content(const JournalEntry& entry, const FileStatus& status);
  int copy_content(JournalEntry& entry, const FileStatus& status, const std::string& from);
  void detach(const std::string& path, const FileStatus& status);
  int folder_for(Worth worth);
  [[nodiscard]] Worth guess_worth(std::string_view path) const;
  bool is_expendable(const JournalEntry& entry);
  void change_worth(JournalEntry& entry, Worth worth);
  Result<void> complete(JournalEntry& entry);
  void complete_or_blank(JournalEntry& entry);
  std::vector<JournalEntry*> complete_all();
  void correct_worths();

  const Context& context_;
  std::string call_id_;
  bool stores_;
  Journal journal_;
  Fd lock_;  ///< On the folder, for as long as the call runs.
  Fd file_;
  std::atomic<int> alive_file_ = -1;
  std::array<Fd, 3> worth_folders_;
  Strings git_folders_;
  std::optional<Strings> tracked_;  ///< Real paths, sorted. Read only when room runs out.
  std::unordered_map<std::string, JournalEntry> entries_;
  std::multimap<ino_t, std::string> linked_;  ///< Saved by a link, and still reachable.
  std::map<std::pair<dev_t, ino_t>, SharedFile> shared_;
  Strings pending_;
  std::set<std::string, std::less<>> gone_;
  Strings taken_again_;  ///< Out of `gone_`, by the write that is under way.
  std::uint64_t copies_ = 0;
  std::uint64_t ignored_bytes_ = 0;
  std::string fault_;
  std::optional<LateWrites> late_;
  std::mutex turn_;  ///< Between `settle` and the writes.
};

}  // namespace opkit
