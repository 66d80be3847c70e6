#include <unistd.h>

#include "core/base/paths.hpp"
#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/performer.hpp"
#include "sandbox/broker/separation.hpp"

namespace opkit::broker {
namespace {

bool changes_content(int flags) { return (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0; }

Links links_for(const Request& request) {
  const bool creates = (request.flags & O_CREAT) != 0;
  if (request.path.text.ends_with('/')) return creates ? Links::keep : Links::follow;
  return (request.flags & O_NOFOLLOW) != 0 || (creates && (request.flags & O_EXCL) != 0) ? Links::keep
                                                                                         : Links::follow;
}

// The errors that the kernel gives before it asks for any right.
int open_error(const Place& place, int flags) {
  const bool creates = (flags & O_CREAT) != 0;
  if (creates && place.has_final_slash && place.final_dots == 0) return EISDIR;
  if (!place.status) return creates ? 0 : ENOENT;
  if (creates && (flags & O_EXCL) != 0) return EEXIST;
  if (place.is(S_IFDIR)) return EISDIR;
  if (place.has_final_slash || (flags & O_DIRECTORY) != 0) return ENOTDIR;
  return place.is(S_IFLNK) ? ELOOP : 0;
}

// The entry has come or gone since it was looked at, or a plain open would have waited.
bool must_retry(int error, const Place& place, int flags) {
  if ((error == EEXIST && (flags & O_EXCL) == 0) || (error == ENOENT && place.status)) return true;
  return (flags & O_NONBLOCK) == 0 && (error == EWOULDBLOCK || (error == ENXIO && place.is(S_IFIFO)));
}

Fd open_entry(const Place& place, int flags, mode_t mode) {
  return Fd(openat(place.folder.get(), place.name.c_str(),
                   flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, mode));
}

}  // namespace

Answer Performer::hand_over(Fd file, int flags, mode_t mode) {
  if (!file) return Answer::of(errno);
  if ((flags & O_NONBLOCK) == 0 && fcntl(file.get(), F_SETFL, flags) != 0) return Answer::of(errno);
  return {Answer::Kind::descriptor, 0, std::move(file), (flags & O_CLOEXEC) != 0,
          changes_content(flags) && (mode & S_IXUSR) != 0};
}

std::optional<Answer> Performer::open_terminal(const Place& place, int flags) const {
  if (setting_.separation == nullptr || !place.is(S_IFCHR)) return std::nullopt;
  return setting_.separation->terminals.open(place.path, flags);
}

// Before Landlock ABI 3, a file that may be read can be truncated.
Answer Performer::leave_to_kernel(const Request& request) const {
  const int access = request.flags & O_ACCMODE;
  const bool truncates = (request.flags & O_TRUNC) != 0 && access != O_WRONLY && access != O_RDWR;
  return truncates && !setting_.landlock_stops_truncation ? Answer::of(EACCES) : Answer::to_kernel();
}

// At the basic level this is an `openat2`. Without that, programs use `openat`, which `Queries` serves.
Answer Performer::open_path_only(const Request& request) const {
  bool is_diverted = false;
  if (setting_.paths)
    std::ignore =
        resolver_.resolve(request.thread, request.path, Links::follow, request.resolve, &is_diverted);
  return is_diverted ? Answer::of(ENOSYS) : leave_to_kernel(request);
}

Answer Performer::open(const Request& request) {
  const int flags = request.flags;
  if ((flags & O_PATH) != 0) return open_path_only(request);
  if ((flags & writing_open_flags) == 0) return open_for_reading(request);
  if (request.path.text == "/dev/null" && (flags & O_ACCMODE) != O_RDONLY) return leave_to_kernel(request);
  if ((flags & (O_CREAT | O_DIRECTORY)) == (O_CREAT | O_DIRECTORY)) return Answer::of(EINVAL);
  bool is_diverted = false;
  auto place =
      resolver_.resolve(request.thread, request.path, links_for(request), request.resolve, &is_diverted);
  if (!place) return Answer::of(gate_.refuse_unseen(place.error(), {.is_private = (flags & O_EXCL) != 0}));
  if ((flags & O_TMPFILE) == O_TMPFILE) return open_new_nameless(request, *place);
  if (const int error = open_error(*place, flags); error != 0) return Answer::of(error);
  if (place->status && !changes_content(flags)) return open_for_reading(request, *place);
  if (auto terminal = open_terminal(*place, flags)) return std::move(*terminal);
  if (place->nameless) return open_nameless(request, *place, is_diverted);
  if (is_diverted && is_common_device(place->path)) return open_special(request, *place);
  if (place->is(S_IFREG) && read_rules_.allows(place->path) && read_rules_.is_hidden_file(*place->status))
    return Answer::of(EACCES);
  const bool is_special = place->status && !place->is(S_IFREG) && !place->is(S_IFIFO);
  const bool is_kernels = (is_within(place->path, "/dev") || is_within(place->path, "/proc")) &&
                          !gate_.is_writable(place->path) &&
                          zone_of(gate_.rules(), place->path) != Zone::scratch;
  if (is_kernels || (is_special && zone_of(gate_.rules(), place->path) != Zone::hidden &&
                     zone_of(gate_.rules(), place->path) != Zone::read_only))
    return leave_to_kernel(request);
  return open_named(request, std::move(*place));
}

Answer Performer::open_nameless(const Request& request, const Place& place, bool is_diverted) {
  if (is_diverted && place.is(S_IFIFO) && !place.path.starts_with('/')) return open_special(request, place);
  if (!place.is(S_IFREG) || !may_change_nameless(place) || (setting_.paths && !read_rules_.allows(place)))
    return leave_to_kernel(request);
  return hand_over(Fd::open(own_link(place.nameless), request.flags | O_NONBLOCK), request.flags, 0);
}

// It can get a name only through `hard_link`, which judges that name.
Answer Performer::open_new_nameless(const Request& request, const Place& folder) {
  if (!folder.is(S_IFDIR)) return Answer::of(folder.status ? ENOTDIR : ENOENT);
  if (folder.nameless) return Answer::of(ENOENT);
  // Programs then make a named file, and that shows what they are after.
  if (gate_.judge_below(folder.path, EntryKind::folder).permit == Permit::refused)
    return Answer::of(EOPNOTSUPP);
  const auto mode = new_mode(request);
  if (!mode) return Answer::of(mode.error());
  Fd file = open_entry(folder, request.flags, mode->given);
  FileStatus status{};
  if (!file || fstat(file.get(), &status) != 0) return Answer::of(errno);
  add_to_mode(file, mode->missing);
  made_nameless_.emplace(status.st_dev, status.st_ino);
  return hand_over(std::move(file), request.flags, mode->resulting);
}

void Performer::hold_just_made(const Place& place, const Fd& file) {
  just_made_.reset(openat(place.folder.get(), place.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  FileStatus made{};
  if (fstat(just_made_.get(), &just_made_status_) != 0 || fstat(file.get(), &made) != 0 ||
      made.st_ino != just_made_status_.st_ino)
    just_made_.reset();
}

Answer Performer::open_named(const Request& request, Place place) {
  const int flags = request.flags;
  const auto ruling =
      gate_.judge(place, {.is_private = (flags & O_EXCL) != 0 && (request.mode & S_IRWXO) == 0});
  if (!ruling) return Answer::of(ruling.error());
  const auto mode = place.status ? NewMode{0, 0, place.status->st_mode} : new_mode(request);
  if (!mode) return Answer::of(mode.error());
  if (ruling->guard != Guard::none) {
    auto file = protected_.open(std::move(place), ruling->guard, flags, mode->resulting);
    FileStatus status{};
    if (!file || fstat(file->get(), &status) != 0) return Answer::of(file ? errno : file.error());
    // It may have the number of one that the command made and closed, and must not pass for the command's.
    made_nameless_.erase({status.st_dev, status.st_ino});
    // As with a program, the broker's copy must be closed first, or the file would not count as complete.
    return hand_over(std::move(*file), flags, S_IXUSR);
  }
  int error = place.is(S_IFIFO) ? 0 : gate_.save(place.path, place.status, *ruling, Stake::content);
  // Whatever has appeared or gone since the look was not saved, so the call is then judged anew.
  Fd file =
      error == 0 ? open_entry(place, place.status ? flags & ~O_CREAT : flags | O_EXCL, mode->given) : Fd();
  if (error == 0 && !file) error = errno;
  place.is_on_host = place.is_on_host && !place.status;
  gate_.conclude(error, place);
  if (error != 0) return must_retry(error, place, flags) ? Answer::later() : Answer::of(error);
  add_to_mode(file, mode->missing);
  if (!place.status) hold_just_made(place, file);
  if (ruling->permit == Permit::granted && !place.is(S_IFIFO)) harmless_.note(place);
  return hand_over(std::move(file), flags, mode->resulting);
}

}  // namespace opkit::broker
