#include "sandbox/journal/journal_writer.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/store/repository.hpp"
#include "sandbox/journal/file_bytes.hpp"
#include "sandbox/journal/git_index.hpp"
#include "sandbox/journal/ignored_files.hpp"
#include "sandbox/policy/folder_kinds.hpp"

namespace opkit {
namespace {

// What a call may spend on copying build output and dependencies, where a link will not do.
constexpr std::uint64_t max_copied_ignored = 256 * mib;

bool is_disk_full(int error) { return error == ENOSPC || error == EDQUOT; }

// Its owner may have taken away the right to read it, and can give that back for a moment.
Fd open_even_if_closed(const std::string& path, const FileStatus& status) {
  Fd file = Fd::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (file || errno != EACCES) return file;
  const Fd handle = Fd::open(path, O_PATH | O_NOFOLLOW);
  const std::string name = fmt::format("/proc/self/fd/{}", handle.get());
  FileStatus found{};
  if (fstat(handle.get(), &found) == 0 && found.st_ino == status.st_ino && found.st_dev == status.st_dev &&
      chmod(name.c_str(), found.st_mode | S_IRUSR) == 0) {
    file = Fd::open(name, O_RDONLY | O_NONBLOCK);
    chmod(name.c_str(), found.st_mode);
  }
  errno = EACCES;
  return file;
}

}  // namespace

JournalWriter::JournalWriter(const Context& context, std::string call_id, Json header)
    : context_(context),
      call_id_(std::move(call_id)),
      stores_(context.keeps_records && !context.state.empty()) {
  journal_.header = std::move(header);
}

int JournalWriter::open_folder() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  journal_.folder =
      fmt::format("{}/{}-{}", journals_folder(context_), std::chrono::nanoseconds(now).count(), call_id_);
  if (!make_folders(journal_.folder)) return errno;
  lock_ = Fd::open(journal_.folder, O_RDONLY | O_DIRECTORY);
  Fd file = lock_ && flock(lock_.get(), LOCK_EX) == 0
                ? Fd::open(journal_.folder + "/journal", O_WRONLY | O_CREAT | O_APPEND)
                : Fd();
  if (!file || !write_all(file.get(), encode_header(journal_.header))) {
    const int error = errno;
    remove_tree(journal_.folder);
    return error;
  }
  file_ = std::move(file);
  alive_file_ = file_.get();
  return 0;
}

int JournalWriter::append(const std::string& record) {
  const auto written = write(file_.get(), record.data(), record.size());
  if (written == std::ssize(record)) return 0;
  const int error = written < 0 ? errno : ENOSPC;
  if (written > 0) std::ignore = ftruncate(file_.get(), lseek(file_.get(), 0, SEEK_END) - written);
  return error;
}

void JournalWriter::note_alive() const {
  if (const int file = alive_file_; file >= 0) futimens(file, nullptr);
}

Worth JournalWriter::guess_worth(std::string_view path) const {
  const std::string inside = relative_to(path, context_.workspace);
  if (lies_in(inside, is_dependency_folder)) return Worth::ignored;
  if (lies_in(inside, [](auto name) { return name == ".git"; }) || name_of(inside) == ".git" ||
      std::ranges::any_of(git_folders_, [&](const auto& folder) { return is_within(path, folder); }))
    return Worth::git;
  return is_within(path, context_.workspace) && lies_in(inside, is_build_folder) ? Worth::ignored
                                                                                 : Worth::source;
}

// Folders named like `build` or `vendor` may hold sources too.
bool JournalWriter::is_expendable(const JournalEntry& entry) {
  if (entry.worth != Worth::ignored) return false;
  if (!tracked_) {
    const Repository repository = find_repository(context_.workspace).value_or(Repository());
    tracked_ = read_git_index(repository.git_dir + "/index").value_or(StagedFiles()).paths;
    for (auto& path : *tracked_) path = join_path(repository.root, path);
  }
  return !std::ranges::binary_search(*tracked_, entry.path);
}

void JournalWriter::note_use(const std::string& path) {
  if (entries_.empty() && git_folders_.empty()) {
    const auto repository = find_repository(context_.workspace);
    git_folders_ = {repository ? repository->common_dir : ""};
  }
  for (std::string_view used = path; !gone_.empty() && used.size() > 1; used = parent_of(used)) {
    if (const auto gone = gone_.find(used); gone != gone_.end())
      taken_again_.push_back(std::move(gone_.extract(gone).value()));
  }
}

// With the file's content, if `file` is set.
int JournalWriter::store(JournalEntry& entry, const FileStatus* file, SharedFile* shared, Stake stake) {
  int error = file_ ? 0 : open_folder();
  if (error == 0 && file != nullptr && (shared == nullptr || !share_content(entry, *shared)))
    error = keep_content(entry, *file, stake);
  if (error == 0) error = append(encode_entry(entry));
  if (error != 0 && entry.copy != 0) {
    unlink(journal_.copy_path(entry).c_str());
    entry.copy = 0;
  }
  return error;
}

int JournalWriter::save(const std::string& path, const std::optional<FileStatus>& status, Stake stake) {
  const std::scoped_lock lock(turn_);
  note_use(path);
  const bool is_file = status && S_ISREG(status->st_mode);
  if (is_file && stake == Stake::content) detach(path, *status);
  const auto known = entries_.find(path);
  const bool is_new = known == entries_.end();
  if (late_) {
    const PathState now = status ? PathState::of(path, *status) : PathState{};
    late_->begin_write(path, is_new ? now : known->second.after, now, stake == Stake::content);
  }
  const bool lacks_content = is_file && stake != Stake::mode &&
                             (is_new || (S_ISREG(known->second.before.mode) && known->second.copy == 0 &&
                                         !known->second.is_unsaved));
  if (!is_new && !lacks_content) return 0;
  JournalEntry entry = is_new ? JournalEntry{.path = path,
                                             .before = status ? PathState::of(path, *status) : PathState{},
                                             .worth = guess_worth(path)}
                              : known->second;
  SharedFile* shared = is_file ? shared_file(path, *status, stake) : nullptr;
  if (is_new && shared != nullptr) entry.before = shared->before;
  // An earlier entry stays even if this write fails, and its file could then be written in place.
  const int error =
      stores_ ? store(entry, lacks_content ? &*status : nullptr, shared, is_new ? stake : Stake::content) : 0;
  // A full disk must not keep a command from making room, or from adding what loses nothing.
  if (error != 0 && lacks_content && !is_expendable(entry)) {
    fault_ = error_text(error);
    return is_disk_full(error) ? error : EACCES;
  }
  if (lacks_content) entry.is_unsaved = stores_ && entry.copy == 0;
  entries_[path] = std::move(entry);
  if (is_new) pending_.push_back(path);
  return 0;
}

JournalWriter::SharedFile* JournalWriter::shared_file(const std::string& path, const FileStatus& status,
                                                      Stake stake) {
  const std::pair file(status.st_dev, status.st_ino);
  if (status.st_nlink > 1 && (stake == Stake::content || stake == Stake::mode))
    shared_.try_emplace(file, PathState::of(path, status));
  const auto known = shared_.find(file);
  return known != shared_.end() ? &known->second : nullptr;
}

// What the file holds now may be the call's own work.
bool JournalWriter::share_content(JournalEntry& entry, SharedFile& shared) {
  const auto first = entries_.find(shared.saved_as);
  if (first == entries_.end() || first->second.copy == 0 || first->second.is_linked) {
    shared.saved_as = entry.path;
    entry.is_unsaved = first != entries_.end() && first->second.is_unsaved;
    return entry.is_unsaved;
  }
  entry.copy = ++copies_;
  if (folder_for(entry.worth) < 0 ||
      link(journal_.copy_path(first->second).c_str(), journal_.copy_path(entry).c_str()) != 0)
    entry.copy = 0;
  return true;
}

void JournalWriter::note_gone(const std::string& path) {
  const std::scoped_lock lock(turn_);
  if (entries_.contains(path)) gone_.insert(path);
}

void JournalWriter::conclude(bool happened) {
  const std::scoped_lock lock(turn_);
  if (late_) late_->end_writes();
  if (!happened) gone_.insert(taken_again_.begin(), taken_again_.end());
  taken_again_.clear();
  for (const auto& path : std::exchange(pending_, {})) {
    if (happened) return;
    const auto entry = entries_.extract(path);
    if (file_) append(encode_withdrawal(path));
    if (entry.mapped().copy != 0) unlink(journal_.copy_path(entry.mapped()).c_str());
  }
}

int JournalWriter::folder_for(Worth worth) {
  Fd& folder = worth_folders_.at(static_cast<std::size_t>(worth));
  if (!folder) {
    const std::string path = join_path(journal_.folder, name_of(worth));
    if (make_folders(path)) folder = Fd::open(path, O_PATH | O_DIRECTORY);
  }
  return folder.get();
}

// A link costs nothing, but is right only for a file that no name is left to. Build output may take that
// risk.
int JournalWriter::keep_content(JournalEntry& entry, const FileStatus& status, Stake stake) {
  if (folder_for(entry.worth) < 0) return errno;
  const bool lives_on = stake == Stake::move || status.st_nlink > 1;
  const bool is_large = std::cmp_greater(status.st_size, max_copied_file);
  entry.copy = ++copies_;
  entry.is_linked = stake != Stake::content && (!lives_on || is_large || entry.worth == Worth::ignored) &&
                    link_content(entry, status);
  if (entry.is_linked && lives_on) linked_.emplace(status.st_ino, entry.path);
  return entry.is_linked ? 0 : copy_content(entry, status, entry.path);
}

// Another call may have put a link on the way, so what was reached must be the file that was judged.
bool JournalWriter::link_content(const JournalEntry& entry, const FileStatus& status) {
  const int folder = folder_for(entry.worth);
  const std::string name = std::to_string(entry.copy);
  if (linkat(AT_FDCWD, entry.path.c_str(), folder, name.c_str(), 0) != 0) return false;
  FileStatus linked{};
  if (fstatat(folder, name.c_str(), &linked, AT_SYMLINK_NOFOLLOW) == 0 && linked.st_ino == status.st_ino &&
      linked.st_dev == status.st_dev)
    return true;
  unlinkat(folder, name.c_str(), 0);
  return false;
}

int JournalWriter::copy_content(JournalEntry& entry, const FileStatus& status, const std::string& from) {
  const std::string copy = journal_.copy_path(entry);
  const auto give_up = [&](int error) {
    unlink(copy.c_str());
    entry.copy = 0;
    entry.is_unsaved = true;
    return error;
  };
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (size > max_copied_file) return give_up(0);
  if (entry.worth == Worth::ignored) ignored_bytes_ += size;
  if (entry.worth == Worth::ignored && ignored_bytes_ > max_copied_ignored && is_expendable(entry))
    return give_up(0);
  const Fd source = open_even_if_closed(from, status);
  if (!source) return give_up(errno == EACCES ? 0 : errno);
  FileStatus opened{};
  if (fstat(source.get(), &opened) != 0 || opened.st_ino != status.st_ino || opened.st_dev != status.st_dev)
    return give_up(ESTALE);
  unlink(copy.c_str());
  const Fd target = Fd::open(copy, O_WRONLY | O_CREAT | O_EXCL);
  return target && copy_file_bytes(source.get(), target.get()) ? 0 : give_up(errno);
}

// The file is about to be written, and a journal's link to it would change with it.
void JournalWriter::detach(const std::string& path, const FileStatus& status) {
  const auto [first, last] = linked_.equal_range(status.st_ino);
  for (auto link = first; link != last; ++link) {
    const auto entry = entries_.find(link->second);
    if (entry == entries_.end() || !entry->second.is_linked) continue;
    entry->second.is_linked = false;
    copy_content(entry->second, status, path);
    append(encode_entry(entry->second));
  }
  linked_.erase(first, last);
}

Result<void> JournalWriter::complete(JournalEntry& entry) {
  // Behind a link that has taken a folder's place lies another file.
  const auto above = entries_.find(std::string(parent_of(entry.path)));
  if (above != entries_.end() && above->second.after.is_unknown())
    return fail(Outcome::unavailable, "it lies in a closed folder");
  const bool is_gone =
      gone_.contains(entry.path) || (above != entries_.end() && !S_ISDIR(above->second.after.mode));
  auto after = is_gone ? PathState{} : PathState::of(entry.path);
  if (!after) return fail(after.error());
  entry.after = std::move(*after);
  const PathState& before = entry.before;
  // The file clock is coarse, so only the bytes can show that a file of the same size is unchanged.
  const bool may_be_same =
      S_ISREG(before.mode) && before.mode == entry.after.mode && before.size == entry.after.size;
  entry.is_changed = may_be_same && entry.copy != 0 ? !have_same_bytes(journal_.copy_path(entry), entry.path)
                                                    : !before.matches(entry.after);
  if (entry.worth != Worth::git || name_of(entry.path) != "index") return {};
  // `git status` only refreshes the index, and must not count as the latest change.
  entry.staged = staged_digest(entry.path);
  if (entry.is_changed && entry.copy != 0 && !entry.staged.empty())
    entry.is_changed = staged_digest(journal_.copy_path(entry)) != entry.staged;
  return {};
}

// git knows better than a folder's name.
void JournalWriter::correct_worths() {
  std::vector<JournalEntry*> open;
  Strings paths;
  for (auto& entry : journal_.entries) {
    if (entry.worth == Worth::git || !entry.is_changed || entry.before.mode == 0 ||
        S_ISDIR(entry.before.mode) || !is_within(entry.path, context_.workspace) ||
        lies_in(relative_to(entry.path, context_.workspace), is_dependency_folder))
      continue;
    open.push_back(&entry);
    paths.push_back(entry.path);
  }
  if (paths.empty()) return;
  const auto ignored = ignored_among(context_, paths);
  // Outside a repository only the names tell. A call that removed the repository may have lost anything.
  if (!ignored && std::ranges::count(journal_.entries, Worth::git, &JournalEntry::worth) == 0 &&
      !find_repository(context_.workspace))
    return;
  for (auto* entry : open) {
    const Worth worth = ignored && ignored->contains(entry->path) ? Worth::ignored : Worth::source;
    if (worth != entry->worth) change_worth(*entry, worth);
  }
}

// The copy is made anew and not moved, so that the stored journal is right at every moment.
void JournalWriter::change_worth(JournalEntry& entry, Worth worth) {
  const std::string copy = journal_.copy_path(entry);
  JournalEntry changed = entry;
  changed.worth = worth;
  if (entry.copy != 0) {
    const auto status = link_status_of(copy);
    if (!status || folder_for(worth) < 0) return;
    // A source must not change with the file's other name.
    const bool needs_own_copy = worth == Worth::source && entry.is_linked && status->st_nlink > 1 &&
                                std::cmp_less_equal(status->st_size, max_copied_file) &&
                                PathState::of(copy, *status).modified == entry.before.modified;
    changed.is_linked = entry.is_linked && !needs_own_copy;
    const bool is_made = needs_own_copy ? copy_content(changed, *status, copy) == 0 && changed.copy != 0
                                        : link(copy.c_str(), journal_.copy_path(changed).c_str()) == 0;
    if (!is_made || append(encode_entry(changed)) != 0) return;
    unlink(copy.c_str());
  }
  entry = std::move(changed);
}

// A folder that the command closed shows nothing more, and undo opens it.
void JournalWriter::complete_or_blank(JournalEntry& entry) {
  if (!complete(entry)) entry.after = {.mode = S_IFREG};
}

void JournalWriter::settle() {
  const std::scoped_lock lock(turn_);
  for (const auto& path : late_ ? late_->settle() : Strings()) {
    if (const auto entry = entries_.find(path); entry != entries_.end()) complete_or_blank(entry->second);
  }
}

std::vector<JournalEntry*> JournalWriter::complete_all() {
  settle();
  std::vector<JournalEntry*> sorted;
  sorted.reserve(entries_.size());
  for (auto& [path, entry] : entries_) sorted.push_back(&entry);
  std::ranges::sort(sorted, {}, &JournalEntry::path);
  for (auto* entry : sorted) {
    if (!late_ || !late_->is_settled(entry->path)) complete_or_blank(*entry);
    if (!late_ || !late_->is_mixed(entry->path) || S_ISDIR(entry->after.mode)) continue;
    // No file matches this, so undo finds the path stale.
    entry->after.size = -1;
    if (!S_ISREG(entry->after.mode)) entry->after = {.mode = S_IFREG, .size = -1, .inode = 1};
    entry->is_changed = true;
    entry->staged.clear();
  }
  return sorted;
}

Journal JournalWriter::so_far() {
  late_.emplace();
  for (const auto& [path, entry] : entries_) late_->expect(path);
  Journal journal = journal_;
  for (const auto* entry : complete_all()) journal.entries.push_back(*entry);
  return journal;
}

Journal JournalWriter::finish() {
  for (auto* entry : complete_all()) {
    if (entry->is_changed || !entry->before.matches(entry->after)) {
      journal_.entries.push_back(std::move(*entry));
    } else if (entry->copy != 0) {
      unlink(journal_.copy_path(*entry).c_str());
    }
  }
  entries_.clear();
  correct_worths();
  if (file_ && journal_.entries.empty()) remove_tree(std::exchange(journal_.folder, {}));
  if (journal_.entries.empty() || !stores_) return std::move(journal_);
  if (const int error = file_ ? 0 : open_folder(); error != 0) {
    fault_ = error_text(error);
    journal_.folder.clear();
    return std::move(journal_);
  }
  std::string text;
  std::array<std::int64_t, 3> bytes{};
  for (const auto& entry : journal_.entries) {
    text += encode_entry(entry);
    if (entry.copy != 0) bytes.at(static_cast<std::size_t>(entry.worth)) += entry.before.size;
  }
  journal_.header["finished"] = true;
  journal_.header["changed"] = std::ranges::count(journal_.entries, true, &JournalEntry::is_changed);
  for (const Worth worth : {Worth::ignored, Worth::git, Worth::source})
    journal_.header["bytes"][std::string(name_of(worth))] = bytes.at(static_cast<std::size_t>(worth));
  // Where this fails, the entries that were written ahead still serve.
  std::ignore = replace_file(journal_.folder + "/journal", encode_header(journal_.header) + text);
  lock_.reset();
  return std::move(journal_);
}

}  // namespace opkit
