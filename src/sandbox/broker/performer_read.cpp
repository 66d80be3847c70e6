#include <linux/magic.h>
#include <linux/major.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/base/paths.hpp"
#include "sandbox/broker/performer.hpp"
#include "sandbox/broker/process_files.hpp"

// Opens for reading, which arrive only at the basic level. With `serves_reads`, none goes back to the kernel.
namespace opkit::broker {
namespace {

constexpr int reading_flags = O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

// What such a file holds depends on who opens it.
bool is_personal(const Fd& file, const FileStatus& status) {
  if (S_ISCHR(status.st_mode)) return major(status.st_rdev) == TTYAUX_MAJOR;
  struct statfs system{};
  return status.st_size == 0 && major(status.st_dev) == 0 &&
         (fstatfs(file.get(), &system) != 0 || system.f_type == PROC_SUPER_MAGIC);
}

}  // namespace

Answer Performer::open_for_reading(const Request& request) {
  if (!setting_.paths || (!setting_.serves_reads && read_rules_.is_of_system(request.path.text)))
    return Answer::to_kernel();
  if (auto answer = open_by_plain_path(request)) return std::move(*answer);
  const bool keeps = (request.flags & O_NOFOLLOW) != 0 && !request.path.text.ends_with('/');
  bool is_diverted = false;
  const auto place = resolver_.resolve(request.thread, request.path, keeps ? Links::keep : Links::follow,
                                       request.resolve, &is_diverted);
  const bool is_brokers = place && (read_rules_.leads_to_hidden(place->path) ||
                                    place->path.starts_with("/dev/pt") || is_within(place->path, "/proc"));
  if (!setting_.serves_reads && !is_diverted && !is_brokers) return Answer::to_kernel();
  return place ? open_for_reading(request, *place) : Answer::of(place.error().error);
}

// Most paths hold no link and no "..", and the kernel follows them in one step. Nothing for any other.
std::optional<Answer> Performer::open_by_plain_path(const Request& request) {
  const auto plain = request.resolve == 0 ? resolver_.plain_path(request.thread, request.path) : std::nullopt;
  if (!plain || is_within(plain->path, "/proc") || is_within(plain->path, "/dev") ||
      setting_.stand_ins.contains(plain->path) || !read_rules_.allows(plain->path))
    return std::nullopt;
  const bool is_kernels =
      !setting_.serves_reads && !plain->is_diverted && !read_rules_.leads_to_hidden(plain->path);
  Fd file =
      resolver_.open_exactly(plain->path, is_kernels ? O_PATH | O_CLOEXEC : request.flags | reading_flags);
  // `openat2` also refuses flags that `openat` ignores.
  if (!file && (errno == ELOOP || errno == EINVAL || errno == EWOULDBLOCK)) return std::nullopt;
  if (is_kernels) return Answer::to_kernel();
  return hand_over_read(std::move(file), plain->path, request.flags);
}

Answer Performer::open_for_reading(const Request& request, const Place& place) {
  if (!setting_.paths) return Answer::to_kernel();
  const int flags = request.flags & ~O_CREAT;
  if (!place.status) return Answer::of(ENOENT);
  if ((place.has_final_slash || (flags & O_DIRECTORY) != 0) && !place.is(S_IFDIR)) return Answer::of(ENOTDIR);
  if (place.is(S_IFLNK)) return Answer::of(ELOOP);
  if (const auto stand_in = setting_.stand_ins.find(place.path);
      stand_in != setting_.stand_ins.end() && !place.nameless)
    return hand_over(Fd::open(stand_in->second, flags), flags, 0);
  if (auto terminal = open_terminal(place, flags)) return std::move(*terminal);
  if (!read_rules_.allows(place)) return Answer::of(EACCES);
  if (place.nameless || is_common_device(place.path)) return open_special(request, place);
  Fd file(openat(place.folder.get(), place.name.c_str(), flags | reading_flags | O_NOFOLLOW));
  if (!file && errno == EWOULDBLOCK && (flags & O_NONBLOCK) == 0) return Answer::later();
  if (is_within(place.path, "/proc") || (file && is_given(file))) return hand_over(std::move(file), flags, 0);
  return hand_over_read(std::move(file), place.path, flags);
}

bool Performer::is_given(const Fd& file) const {
  FileStatus status{};
  return !setting_.given_files.empty() && fstat(file.get(), &status) == 0 && !S_ISFIFO(status.st_mode) &&
         std::ranges::count(setting_.given_files, std::pair(status.st_dev, status.st_ino)) != 0;
}

// It is judged once more as it is open, since the user may have moved a hidden file there.
Answer Performer::hand_over_read(Fd file, const std::string& path, int flags) const {
  FileStatus status{};
  if (!file || fstat(file.get(), &status) != 0) return Answer::of(errno);
  if (read_rules_.hides(path, status) || is_personal(file, status)) return Answer::of(EACCES);
  Answer answer = hand_over(std::move(file), flags, 0);
  answer.awaits_writer = answer.file && S_ISFIFO(status.st_mode) && (flags & O_NONBLOCK) == 0;
  return answer;
}

// A common device, or the file behind a descriptor. The caller has been found to have the right.
Answer Performer::open_special(const Request& request, const Place& place) const {
  const int flags = request.flags & ~(O_CREAT | O_NOFOLLOW);
  OrErrno<std::string> path = place.nameless ? own_link(place.nameless) : place.path;
  if (place.is(S_IFCHR) && major(place.status->st_rdev) == TTYAUX_MAJOR)
    path = place.path == "/dev/tty" ? terminal_of(request.thread) : errno_of(EACCES);
  return path ? hand_over(Fd::open(*path, flags | reading_flags), flags, 0) : Answer::of(path.error());
}

}  // namespace opkit::broker
