#include "sandbox/broker/lookups.hpp"

#include <algorithm>

#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/resolver.hpp"
#include "sandbox/linux/layout.hpp"
#include "sandbox/linux/lookup_calls.hpp"
#include "sandbox/policy/out_of_sight.hpp"

namespace opkit::broker {
namespace {

constexpr std::size_t most_listed_paths = 100;
constexpr std::size_t most_counted_paths = 100'000;

enum class Purpose : std::uint8_t { inspect, read, run };

bool is_opening(long number) {
#ifdef SYS_open
  if (number == SYS_open) return true;
#endif
  return number == SYS_openat || number == SYS_openat2;
}

// Holds what a command finds at a path against what is there on the host.
class Comparison {
 public:
  Comparison(const Lookups::Sight& sight, pid_t thread)
      : sight_(sight),
        thread_(thread),
        resolver_(Fd::open(fmt::format("/proc/{}/root", thread), O_PATH | O_DIRECTORY), sight.paths) {}

  [[nodiscard]] std::optional<std::string> unseen(const PathArgument& argument, Purpose purpose,
                                                  Links links) const {
    if (resolver_.root() < 0) return std::nullopt;
    const Resolved place = resolver_.resolve(thread_, argument, links);
    if (!place || !place->status) return on_host(argument, place ? place->path : place.error().path, links);
    if (place->nameless) return std::nullopt;
    if (is_barred(*place, purpose)) return on_host(argument, place->path, links);
    // The kernel opens a script's interpreter by itself.
    const auto interpreter =
        purpose == Purpose::run ? interpreter_of(sight_.policy, place->path) : std::nullopt;
    return interpreter ? unseen({.text = *interpreter}, Purpose::read, Links::follow) : std::nullopt;
  }

 private:
  // By the path as it was given, or else by where links of the sandbox's own have led.
  [[nodiscard]] std::optional<std::string> on_host(const PathArgument& argument, const std::string& reached,
                                                   Links links) const {
    const OrErrno<std::string> start =
        argument.text.starts_with('/')
            ? OrErrno<std::string>("/")
            : link_text(AT_FDCWD, descriptor_link(thread_, argument.folder).c_str());
    for (const auto& path : {start ? join_path(*start, argument.text) : "", reached}) {
      if (!path.starts_with('/')) continue;
      if (auto hidden = out_of_sight(sight_.policy, in_users_home(sight_.policy, sight_.home, path), links))
        return hidden;
    }
    return std::nullopt;
  }

  // Of an entry that the command finds: whether it is kept from the real thing all the same.
  [[nodiscard]] bool is_barred(const Place& place, Purpose purpose) const {
    const Policy& policy = sight_.policy;
    const std::string& path = place.path;
    if (policy.access_to(path) != Access::hidden || is_within(path, "/proc")) return false;
    const auto is_device = [&](const bare::Node& node) { return path == node.path; };
    const auto holds_it = [&](const std::string& folder) {
      return is_within(path, folder) &&
             (sight_.paths == nullptr || sight_.paths->moves(path) == sight_.paths->moves(folder));
    };
    if (std::ranges::any_of(common_nodes, is_device) || is_within(path, "/dev/pts")) return false;
    const bool is_scratch = std::ranges::any_of(sight_.scratch_folders, holds_it);
    // A folder of the sandbox's own lacks the host's entries, which shows only in a listing.
    if (place.is(S_IFDIR) && (sight_.paths == nullptr || is_scratch))
      return purpose == Purpose::read &&
             (!is_scratch || is_within(path, sight_.home) || leads_to_policy(path));
    if (sight_.paths == nullptr)
      return policy.paths.contains(path);  // A mask stands in a hidden file's place.
    return purpose != Purpose::inspect && !is_scratch;
  }

  [[nodiscard]] bool leads_to_policy(const std::string& folder) const {
    const auto next = sight_.policy.paths.lower_bound(folder + '/');
    return std::ranges::count(sight_.scratch_folders, folder) == 0 && next != sight_.policy.paths.end() &&
           is_within(next->first, folder);
  }

  const Lookups::Sight& sight_;
  pid_t thread_;
  Resolver resolver_;
};

std::optional<std::string> unseen_by(const Lookups::Sight& sight, long number, const Request& request) {
  const int flags = request.flags;
  if (request.path.text.empty()) return std::nullopt;
  const Comparison comparison(sight, request.thread);
  if (!is_opening(number)) {
    const bool runs = number == SYS_execve || number == SYS_execveat;
    return comparison.unseen(request.path, runs ? Purpose::run : Purpose::inspect,
                             (flags & AT_SYMLINK_NOFOLLOW) != 0 ? Links::keep : Links::follow);
  }
  if ((flags & O_ACCMODE) == O_WRONLY || (flags & (O_TRUNC | O_EXCL)) != 0 ||
      (flags & O_TMPFILE) == O_TMPFILE)
    return std::nullopt;
  return comparison.unseen(request.path, (flags & O_PATH) != 0 ? Purpose::inspect : Purpose::read,
                           (flags & O_NOFOLLOW) != 0 ? Links::keep : Links::follow);
}

}  // namespace

bool Lookups::watch(const Notice& notice, const Listener& listener) {
  const auto* call = std::ranges::find(lookup_calls, notice.number, &TrappedCall::number);
  const bool is_listed = call != lookup_calls.end();
  if (!is_listed && !is_opening(notice.number)) return false;
  const auto request = is_listed ? read_request(notice, *call) : read_request(notice);
  if (!request && request.error() == EPERM) unseen_.has_gaps = true;
  auto path = request ? unseen_by(sight_, notice.number, *request) : std::nullopt;
  if (path && listener.is_waiting(notice)) note(std::move(*path));
  if (sight_.paths != nullptr) return false;
  if (!is_listed || !is_opening(notice.number)) return is_listed;
  // These flags are in a register, where the command can no longer change them.
  const std::uint64_t flags = notice.arguments.at(call->arguments.find('o'));
  return (flags & writing_open_flags) == 0;
}

void Lookups::note(std::string path) {
  if (noted_.size() == most_counted_paths || !noted_.insert(std::hash<std::string>()(path)).second) return;
  if (unseen_.paths.size() < most_listed_paths) {
    unseen_.paths.push_back(std::move(path));
  } else {
    ++unseen_.omitted;
  }
}

}  // namespace opkit::broker
