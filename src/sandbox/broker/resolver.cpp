#include "sandbox/broker/resolver.hpp"

#include <linux/openat2.h>
#include <unistd.h>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/process_files.hpp"

namespace opkit::broker {
namespace {

constexpr int most_followed_links = 40;  // As in the kernel.

tl::unexpected<Unresolved> unresolved(int error, std::string path = {}) {
  return tl::unexpected(Unresolved{error, std::move(path)});
}

const char* from_root(const std::string& path) { return path.size() > 1 ? &path[1] : "."; }

Resolved entry_of(Fd folder, std::string_view name, std::string path) {
  if (!folder) return unresolved(errno, std::move(path));
  Place place{std::move(folder)};
  place.name = name.empty() ? "." : name;
  place.path = std::move(path);
  if (const int error = place.look(); error != 0) return unresolved(error);
  return place;
}

// The text of a descriptor's link does not say whether a path can go on from there.
int error_as_folder(const std::string& link) {
  FileStatus status{};
  if (stat(link.c_str(), &status) != 0) return errno;
  if (!S_ISDIR(status.st_mode)) return ENOTDIR;
  return status.st_nlink == 0 ? ENOENT : 0;
}

}  // namespace

// Name by name, for a path with links or "..". It never lets the kernel follow a link: those in /proc could
// lead out of the view, so their text is read and resolved like any other.
class Resolver::Walk {
 public:
  Walk(const Resolver& resolver, pid_t thread, const std::string& start, std::uint64_t restrictions)
      : resolver_(resolver),
        thread_(thread),
        restrictions_(restrictions),
        here_(resolver.as_seen(start)),
        is_diverted_(here_ != start) {
    if ((restrictions & (RESOLVE_BENEATH | RESOLVE_IN_ROOT)) != 0) floor_ = here_;
  }

  [[nodiscard]] bool is_diverted() const { return is_diverted_; }

  Resolved along(const std::string& text, Links links) {
    int error = continue_with(text);
    while (error == 0) {
      rest_.erase(0, rest_.find_first_not_of('/'));
      const std::string name = rest_.substr(0, rest_.find('/'));
      rest_.erase(0, name.size());
      const bool is_last = rest_.find_first_not_of('/') == std::string::npos;
      const bool is_dots = name.empty() || name == "." || name == "..";
      if (name == "..") error = go_up();
      if (is_dots && is_last && error == 0)
        return arrive(here_, static_cast<int>(std::max<std::size_t>(name.size(), 1)));
      if (is_dots) continue;
      std::string next = resolver_.as_seen(join_path(here_, name));
      is_diverted_ = is_diverted_ || (resolver_.paths_ != nullptr && resolver_.paths_->moves(next));
      if (is_last && links == Links::keep) return arrive(std::move(next), 0);
      if (auto end = step_to(std::move(next), is_last)) return std::move(*end);
    }
    return unresolved(error);
  }

 private:
  int continue_with(const std::string& text) {
    if (text.starts_with('/') && (restrictions_ & RESOLVE_BENEATH) != 0) return EXDEV;
    if (text.starts_with('/')) here_ = floor_;
    rest_.insert(0, text.starts_with('/') && floor_ == "/" ? resolver_.as_seen(text) : text);
    return 0;
  }

  int go_up() {
    if (here_ != floor_)
      here_ = std::string(parent_of(here_));
    else if ((restrictions_ & RESOLVE_BENEATH) != 0)
      return EXDEV;
    return 0;
  }

  // The caller's own part of /proc, as the broker reaches it; empty for any other path.
  std::string in_own_proc(std::string_view path) {
    for (const std::string_view self : {"/proc/self", "/proc/thread-self"}) {
      if (!is_within(path, self)) continue;
      // A thread shares its process's descriptors, but not all else that can be read there.
      const bool means_process = resolver_.paths_ != nullptr && self == "/proc/self";
      if (means_process && id_ == 0)
        id_ = number_in_proc(fmt::format("/proc/{}/status", thread_), "Tgid").value_or(thread_);
      return fmt::format("/proc/{}{}", means_process ? id_ : thread_, path.substr(self.size()));
    }
    return {};
  }

  // Nothing while the walk goes on.
  std::optional<Resolved> step_to(std::string next, bool is_last) {
    const pid_t process = resolver_.kinship_ != nullptr ? process_in(next) : 0;
    const std::string own = process != 0 ? next : in_own_proc(next);
    const std::string real = resolver_.on_host(next);
    const int folder = own.empty() ? resolver_.root() : AT_FDCWD;
    const char* const path = own.empty() ? from_root(real) : own.c_str();
    FileStatus status{};
    const int error = error_of(fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW));
    if (error != 0 || !S_ISLNK(status.st_mode)) {
      if (is_last) return arrive(std::move(next), 0);
      if (error != 0) return unresolved(error, normal_path(next + rest_));
      if (!S_ISDIR(status.st_mode)) return unresolved(ENOTDIR);
      here_ = std::move(next);
      return std::nullopt;
    }
    if (process != 0 && resolver_.kinship_->of(process) != Kin::own) return unresolved(EACCES);
    const std::uint64_t forbidding = RESOLVE_NO_SYMLINKS | (own.empty() ? 0 : RESOLVE_NO_MAGICLINKS);
    if (++links_ > most_followed_links || (restrictions_ & forbidding) != 0) return unresolved(ELOOP);
    if (is_last && !own.empty()) return ending_so(resolver_.place_behind(own), 0);
    if (const int unfit = own.empty() ? 0 : error_as_folder(own); unfit != 0) return unresolved(unfit);
    const auto text = link_text(folder, path);
    const int refusal = text ? continue_with(*text) : text.error();
    if (refusal != 0) return unresolved(refusal);
    return std::nullopt;
  }

  Resolved arrive(std::string path, int dots) {
    const std::string own = in_own_proc(path);
    if (own.empty()) return ending_so(resolver_.place_at(std::move(path)), dots);
    auto place =
        entry_of(open_folder_exactly(AT_FDCWD, std::string(parent_of(own)).c_str()), name_of(own), own);
    if (!place || !place->status) return unresolved(place ? ENOENT : place.error().error);
    place->path = std::move(path);
    return ending_so(std::move(place), dots);
  }

  [[nodiscard]] Resolved ending_so(Resolved place, int dots) const {
    if (place) {
      place->has_final_slash = !rest_.empty();
      place->final_dots = dots;
    }
    return place;
  }

  const Resolver& resolver_;
  pid_t thread_;
  std::uint64_t restrictions_;
  std::string here_;
  bool is_diverted_;
  pid_t id_ = 0;  // That of /proc/self, once it is needed.
  std::string floor_ = "/";
  std::string rest_;
  int links_ = 0;
};

int Place::look() {
  FileStatus now{};
  const int error = error_of(fstatat(folder.get(), name.c_str(), &now, AT_SYMLINK_NOFOLLOW));
  status = error == 0 ? std::optional(now) : std::nullopt;
  return error == ENOENT ? 0 : error;
}

int Place::type_error(int error) const {
  return error_of(faccessat(folder.get(), ".", W_OK, AT_EACCESS)) == EACCES ? EACCES : error;
}

Fd open_folder_exactly(int from, const char* path) {
  const open_how how{O_PATH | O_DIRECTORY | O_CLOEXEC, 0, RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(syscall(SYS_openat2, from, path, &how, sizeof how)));
}

Resolved Resolver::place_at(std::string path) const {
  const std::string real = on_host(path);
  Fd folder = open_folder_exactly(root_.get(), from_root(std::string(parent_of(real))));
  return entry_of(std::move(folder), name_of(real), std::move(path));
}

Fd Resolver::open_exactly(const std::string& path, int flags) const {
  const open_how how{static_cast<std::uint32_t>(flags), 0, RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(syscall(SYS_openat2, root_.get(), from_root(on_host(path)), &how, sizeof how)));
}

std::optional<Resolver::PlainPath> Resolver::plain_path(pid_t thread, const PathArgument& argument) const {
  const std::string& text = argument.text;
  if (text.empty() || contains(text, "..") || text.ends_with('/') || name_of(text) == ".")
    return std::nullopt;
  const OrErrno<std::string> start =
      text.starts_with('/') ? OrErrno<std::string>("/")
                            : link_text(AT_FDCWD, descriptor_link(thread, argument.folder).c_str());
  if (!start || !start->starts_with('/') || start->ends_with(" (deleted)")) return std::nullopt;
  const std::string spelled = normal_path(join_path(*start, text));
  std::string path = as_seen(spelled);
  const bool is_diverted = paths_ != nullptr && on_host(path) != spelled;
  return PlainPath{std::move(path), is_diverted};
}

Resolved Resolver::place_behind(const std::string& link) const {
  Place place{.nameless = Fd::open(link, O_PATH)};
  FileStatus status{};
  if (!place.nameless || fstat(place.nameless.get(), &status) != 0)
    return unresolved(errno == ENOENT ? EBADF : errno);
  place.status = status;
  place.path = link_text(AT_FDCWD, own_link(place.nameless).c_str()).value_or("");
  auto named = place.path.starts_with('/') ? place_at(as_seen(place.path)) : unresolved(ENOENT);
  const bool is_same = named && named->status && named->status->st_ino == status.st_ino &&
                       named->status->st_dev == status.st_dev;
  return is_same ? std::move(named) : std::move(place);
}

Resolved Resolver::resolve(pid_t thread, const PathArgument& argument, Links links,
                           std::uint64_t restrictions, bool* is_diverted) const {
  if (argument.is_descriptor) return place_behind(descriptor_link(thread, argument.folder));
  const std::string& text = argument.text;
  if (text.empty()) return unresolved(ENOENT);
  // Most paths hold no link and no "..", and need two system calls.
  if (auto plain = restrictions == 0 ? plain_path(thread, argument) : std::nullopt) {
    auto place = place_at(std::move(plain->path));
    if (is_diverted != nullptr) *is_diverted = plain->is_diverted;
    if (place ? links == Links::keep || !place->is(S_IFLNK) : place.error().error != ELOOP) return place;
  }
  OrErrno<std::string> start = "/";
  if (!text.starts_with('/') || (restrictions & RESOLVE_IN_ROOT) != 0)
    start = link_text(AT_FDCWD, descriptor_link(thread, argument.folder).c_str());
  if (!start) return unresolved(start.error() == ENOENT ? EBADF : start.error());
  if (!start->starts_with('/')) return unresolved(ENOTDIR);
  const int unfit = *start == "/" ? 0 : error_as_folder(descriptor_link(thread, argument.folder));
  // A removed folder holds nothing, but still leads up.
  if (unfit != 0 && (unfit != ENOENT || !text.starts_with("../"))) return unresolved(unfit);
  Walk walk(*this, thread, *start, restrictions);
  auto place = walk.along(text, links);
  if (is_diverted != nullptr) *is_diverted = walk.is_diverted();
  return place;
}

}  // namespace opkit::broker
