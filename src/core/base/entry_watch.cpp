#include "core/base/entry_watch.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "core/base/paths.hpp"
#include "core/base/units.hpp"

namespace opkit {

EntryWatch::EntryWatch() : events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

bool EntryWatch::add(const std::string& folder) {
  const int watch = inotify_add_watch(events_.get(), folder.c_str(),
                                      IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_DONT_FOLLOW);
  if (watch >= 0) folders_[watch] = folder;
  return watch >= 0;
}

Result<std::vector<EntryWatch::Event>> EntryWatch::take(int milliseconds) {
  pollfd ready{events_.get(), POLLIN, 0};
  poll(&ready, 1, milliseconds);
  std::vector<Event> events;
  if (!events_) return events;
  alignas(inotify_event) std::array<char, 16 * kib> bytes{};
  for (ssize_t size = 0; (size = read(events_.get(), bytes.data(), bytes.size())) > 0;) {
    for (std::size_t at = 0; at < static_cast<std::size_t>(size);) {
      const auto* event = reinterpret_cast<const inotify_event*>(&bytes.at(at));
      at += sizeof(inotify_event) + event->len;
      if ((event->mask & IN_Q_OVERFLOW) != 0) return fail(Outcome::unavailable, "too many changed at once");
      const auto folder = folders_.find(event->wd);
      if (folder == folders_.end() || event->len == 0) continue;
      events.push_back({join_path(folder->second, static_cast<const char*>(event->name)),
                        (event->mask & IN_ISDIR) != 0, (event->mask & (IN_CREATE | IN_MOVED_TO)) != 0,
                        event->cookie});
    }
  }
  if (errno != EAGAIN) return fail(Outcome::unavailable, error_text(errno));
  return events;
}

void EntryWatch::follow_rename(const std::string& from, const std::string& to) {
  for (auto& [watch, folder] : folders_) {
    if (is_within(folder, from)) folder.replace(0, from.size(), to);
  }
}

}  // namespace opkit
