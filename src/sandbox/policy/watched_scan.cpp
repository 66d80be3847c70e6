#include "sandbox/policy/watched_scan.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/base/paths.hpp"

namespace opkit {
namespace {

// A small tree is as quick to check without watches. A huge one would use up the user's quota of them.
constexpr std::size_t fewest_watched_folders = 64;
constexpr std::size_t most_watched_folders = 20'000;

// A watch stays on a folder that is moved, so only the inode shows that the root has been replaced.
std::string identity_of(const std::string& folder) {
  const auto status = status_of(folder);
  return status ? fmt::format("{}:{}", status->st_dev, status->st_ino) : "";
}

}  // namespace

std::optional<Strings> WatchedScan::answers(const Rescan& rescan, const SecretFiles& secret_files) {
  const std::scoped_lock lock(mutex_);
  if (given_up_) return std::nullopt;
  if (is_current(secret_files)) return last_.answers;
  covered_ = false;
  root_identity_ = last_.sources.empty() ? "" : identity_of(last_.sources[0]);
  auto scanned = rescan(last_);
  if (!scanned) return std::nullopt;
  Memo& fresh = *scanned;
  given_up_ = fresh.sources.size() < fewest_watched_folders || fresh.sources.size() > most_watched_folders;
  if (!given_up_) watch_changed_folders(fresh);
  if (given_up_) watch_.reset();
  last_ = given_up_ ? Memo{.answers = std::move(fresh.answers)} : std::move(fresh);
  return last_.answers;
}

bool WatchedScan::is_current(const SecretFiles& secret_files) {
  if (!watch_) return false;
  const auto events = watch_->take(0);
  const auto needs_scan = [&](const FolderWatch::Event& event) {
    if (event.is_folder) return true;
    if (event.change != FolderWatch::Change::appeared) return false;
    const auto status = look_up(event.path);
    return secret_files.may_be_secret(event.path) || !status || (*status && S_ISSOCK((*status)->st_mode));
  };
  return covered_ && events && identity_of(last_.sources[0]) == root_identity_ &&
         std::ranges::none_of(*events, needs_scan);
}

void WatchedScan::watch_changed_folders(const Memo& fresh) {
  if (!watch_) watch_.emplace(FolderWatch::Scope::visibility);
  std::unordered_map<std::string_view, std::string_view> watched;
  for (std::size_t i = 0; i < last_.sources.size(); ++i) watched.emplace(last_.sources[i], last_.stamps[i]);
  for (const auto& folder : std::exchange(unconfirmed_, {})) watched.erase(folder);
  covered_ = true;
  for (std::size_t i = 0; i < fresh.sources.size() && !given_up_; ++i) {
    if (watched[fresh.sources[i]] == fresh.stamps[i]) continue;
    const auto added = watch_->add(fresh.sources[i]);
    covered_ &= added == FolderWatch::Added::earlier;
    // The folder may have been swapped between the scan and the watch, so the next scan checks again.
    if (added == FolderWatch::Added::now || added == FolderWatch::Added::missing)
      unconfirmed_.push_back(fresh.sources[i]);
    given_up_ = added == FolderWatch::Added::refused;
  }
}

}  // namespace opkit
