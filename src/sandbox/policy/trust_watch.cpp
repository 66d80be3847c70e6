#include "sandbox/policy/trust_watch.hpp"

#include "core/base/paths.hpp"

namespace opkit {

Result<void> TrustWatch::begin(const BoundFiles& files, const std::string& workspace) {
  absent_ = files.absent;
  for (const auto& [name, file] : files.present) {
    // In a copy of the workspace, some bound files are the original's.
    const std::string spelled = join_path(workspace, name);
    Watched& watched = watched_.emplace_back(Watched{exists(spelled) ? spelled : file.path, file});
    if (auto held = hold(watched); !held) return fail(held.error());
  }
  return {};
}

void TrustWatch::let_go(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(watched_,
                [&](const Watched& watched) { return watched.file.path == path || watched.spelled == path; });
  std::erase(absent_, path);
}

// The lease comes first, so that what is compared cannot change afterwards.
Result<void> TrustWatch::hold(Watched& watched) {
  auto lease = ReadLease::take(watched.spelled);
  if (!lease) return fail(lease.error());
  watched.lease = std::move(*lease);
  std::string stamp = stamp_of(watched.spelled);
  if (stamp != watched.file.stamp && (real_path(watched.spelled) != watched.file.path ||
                                      content_digest(watched.spelled) != watched.file.content)) {
    return fail(Outcome::denied, in_quotes(watched.spelled) + " has changed since it was trusted",
                "the user can review and accept it with `opkit trust`");
  }
  watched.file.stamp = std::move(stamp);
  return {};
}

std::optional<std::string> TrustWatch::changed_file() {
  const std::scoped_lock lock(mutex_);
  for (auto& watched : watched_) {
    if (watched.lease.has_waiting_writer()) return watched.spelled;
    // A file that was saved again with the same content is still trusted.
    if (stamp_of(watched.spelled) != watched.file.stamp && !hold(watched)) return watched.spelled;
  }
  for (const auto& path : absent_) {
    if (exists(path)) return path;
  }
  return std::nullopt;
}

}  // namespace opkit
