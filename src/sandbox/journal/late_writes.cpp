#include "sandbox/journal/late_writes.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <csignal>

namespace opkit {
namespace {

// The kernel gives no read lease on such a file. Closing ends the lease, and SIGURG is harmless meanwhile.
bool is_open_for_writing(const std::string& path) {
  const Fd file = Fd::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  return file && fcntl(file.get(), F_SETSIG, SIGURG) == 0 && fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 &&
         errno == EAGAIN;
}

}  // namespace

void LateWrites::begin_write(const std::string& path, const PathState& left, const PathState& now,
                             bool is_in_place) {
  const auto [place, was_settled] = busy_.try_emplace(path);
  BusyPath& busy = place->second;
  const bool has_changed = was_settled ? !left.matches(now) : busy.inode != 0 && busy.inode != now.inode;
  if (has_changed && !S_ISDIR(now.mode)) mixed_.insert(path);
  if (!is_in_place) let_go(busy);
  if (busy.inode != 0) ++busy.own_closes;
  under_way_.insert(path);
}

// The events of a watch on a file have no name.
std::set<int> LateWrites::closed_watches() {
  std::set<int> closed;
  for (inotify_event event{}; events_ && read(events_.get(), &event, sizeof event) > 0;) {
    if ((event.mask & IN_CLOSE_WRITE) != 0) closed.insert(event.wd);
  }
  return closed;
}

// Writes to an open file, such as a server's log, are not seen. But another writer must open it too, and
// shows by closing it while it stays open.
bool LateWrites::is_still_busy(const std::string& path, BusyPath& busy, const std::set<int>& closed) {
  const PathState now = PathState::of(path).value_or(PathState{});
  const bool is_open = S_ISREG(now.mode) && is_open_for_writing(path);
  if (busy.inode != 0) {
    const bool has_other_writer = is_open && closed.contains(busy.watch) && --busy.own_closes < 0;
    if (has_other_writer || busy.inode != now.inode) mixed_.insert(path);
  } else if (is_open) {
    if (!events_) events_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    busy = {now.inode, inotify_add_watch(events_.get(), path.c_str(), IN_CLOSE_WRITE | IN_DONT_FOLLOW)};
    // Unwatched, any later write counts as someone else's.
    if (busy.watch < 0) return false;
  }
  return is_open;
}

void LateWrites::let_go(BusyPath& busy) {
  if (busy.watch >= 0) inotify_rm_watch(events_.get(), busy.watch);
  busy = {};
}

Strings LateWrites::settle() {
  const std::set<int> closed = closed_watches();
  Strings settled;
  for (auto& [path, busy] : busy_) {
    if (under_way_.contains(path) || is_still_busy(path, busy, closed)) continue;
    let_go(busy);
    settled.push_back(path);
  }
  for (const auto& path : settled) busy_.erase(path);
  return settled;
}

}  // namespace opkit
