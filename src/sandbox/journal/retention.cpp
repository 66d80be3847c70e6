#include "sandbox/journal/retention.hpp"

#include <algorithm>
#include <array>

#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/store/retention.hpp"

namespace opkit {
namespace {

constexpr std::size_t most_journals = 10'000;
constexpr std::array all_worths{Worth::ignored, Worth::git, Worth::source};

std::optional<WallTime> read_removal_time(const std::string& folder) {
  const auto time = parse_number<std::int64_t>(read_file(folder + "/removed", kib).value_or(""));
  return time ? std::optional(WallTime(std::chrono::nanoseconds(*time))) : std::nullopt;
}

struct HeldJournal {
  StoredJournal stored;
  std::array<std::uint64_t, all_worths.size()> saved{};
  std::uint64_t listing = 0;
  bool is_removed = false;

  std::uint64_t& bytes_of(Worth worth) { return saved.at(static_cast<std::size_t>(worth)); }
};

HeldJournal measure_journal(StoredJournal stored) {
  HeldJournal held{std::move(stored)};
  const std::string& folder = held.stored.folder;
  held.listing = status_of(folder + "/journal").value_or(FileStatus{}).st_size;
  const Json header = held.stored.header().value_or(Json());
  // The header of a killed call has no sums.
  for (const auto& entry : header.contains("bytes") ? std::vector<JournalEntry>()
                                                    : read_journal(folder).value_or(Journal()).entries)
    held.bytes_of(entry.worth) += entry.copy != 0 ? entry.before.size : 0;
  for (const Worth worth : all_worths) {
    if (const Json& bytes = member(member(header, "bytes"), name_of(worth));
        bytes.is_number() && exists(join_path(folder, name_of(worth))))
      held.bytes_of(worth) = bytes.get<std::uint64_t>();
  }
  return held;
}

// Only sources push out sources: what a build or a package manager can make again goes first, then git's
// data.
class JournalSweep {
 public:
  JournalSweep(const std::string& folder, const Retention& retention)
      : folder_(folder), retention_(retention) {
    for (auto& stored : stored_journals(folder).value_or(std::vector<StoredJournal>())) {
      if (stored.is_open()) continue;
      const HeldJournal& held = journals_.emplace_back(measure_journal(std::move(stored)));
      bytes_ += held.listing + held.saved[0] + held.saved[1] + held.saved[2];
    }
    count_ = journals_.size();
  }

  void run() {
    const WallTime oldest = std::chrono::system_clock::now() - retention_.age;
    for (auto& held : journals_) {
      if (held.stored.first_write < oldest) remove(held);
    }
    // The latest call can always be undone, however much it changed.
    if (!journals_.empty()) {
      HeldJournal& latest = journals_.back();
      for (const Worth worth : {Worth::ignored, Worth::git}) bytes_ -= latest.bytes_of(worth);
      bytes_ -= latest.listing;
      journals_.pop_back();
    }
    strip(Worth::ignored);
    remove_if_needed(
        [](HeldJournal& held) { return held.bytes_of(Worth::source) + held.bytes_of(Worth::git) == 0; });
    strip(Worth::git);
    remove_if_needed([](HeldJournal& held) { return held.bytes_of(Worth::source) == 0; });
    remove_if_needed([](HeldJournal& /*held*/) { return true; });
    if (removed_until_ > read_removal_time(folder_))
      std::ignore =
          replace_file(folder_ + "/removed", std::to_string(removed_until_->time_since_epoch().count()));
  }

 private:
  void strip(Worth worth) {
    for (auto& held : journals_) {
      if (bytes_ > retention_.bytes && held.bytes_of(worth) > 0 &&
          remove_tree(join_path(held.stored.folder, name_of(worth))))
        bytes_ -= std::exchange(held.bytes_of(worth), 0);
    }
  }

  template <class Test>
  void remove_if_needed(Test may_go) {
    for (auto& held : journals_) {
      if ((bytes_ > retention_.bytes || count_ > most_journals) && may_go(held)) remove(held);
    }
  }

  void remove(HeldJournal& held) {
    if (std::exchange(held.is_removed, true)) return;
    remove_tree(held.stored.folder);
    bytes_ -= std::exchange(held.listing, 0);
    for (auto& bytes : held.saved) bytes_ -= std::exchange(bytes, 0);
    --count_;
    removed_until_ = std::max(removed_until_, std::optional(held.stored.first_write));
  }

  const std::string& folder_;
  const Retention& retention_;
  std::vector<HeldJournal> journals_;
  std::uint64_t bytes_ = 0;
  std::size_t count_ = 0;
  std::optional<WallTime> removed_until_;
};

}  // namespace

void note_journal(const Context& context, const Journal& journal) {
  constexpr std::uint64_t bytes_of_an_entry = 150;
  std::uint64_t bytes = 0;
  for (const auto& entry : journal.entries)
    bytes += bytes_of_an_entry + (entry.copy != 0 ? entry.before.size : 0);
  note_kept(
      context, journals_folder(context), bytes,
      [](const std::string& folder, const Retention& retention) { JournalSweep(folder, retention).run(); });
}

std::optional<WallTime> latest_removed_journal(const Context& context) {
  return read_removal_time(journals_folder(context));
}

}  // namespace opkit
