#include <unistd.h>

#include "core/base/paths.hpp"
#include "sandbox/broker/borrowed_thread.hpp"
#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/queries.hpp"
#include "sandbox/process/script_line.hpp"

// The calls that only the caller can perform. It repeats them with the host's path.
namespace opkit::broker {
namespace {

// Whether the kernel, left to itself, would come to the same file.
bool kernel_finds(pid_t thread, const PathArgument& path, const Place& place) {
  const auto found = status_of(join_path(descriptor_link(thread, path.folder), path.text));
  return found && found->st_dev == place.status->st_dev && found->st_ino == place.status->st_ino;
}

// The addresses of a program's arguments after its name, with the null that ends them.
OrErrno<std::vector<std::uint64_t>> later_arguments(pid_t thread, std::uint64_t address) {
  constexpr std::size_t most = 1U << 20U;
  std::vector<std::uint64_t> addresses;
  for (std::uint64_t next = 1; address != 0 && next != 0; address += sizeof next) {
    if (addresses.size() == most) return errno_of(E2BIG);
    if (const int error = read_memory(thread, address, &next, sizeof next); error != 0)
      return errno_of(error);
    addresses.push_back(next);
  }
  if (addresses.size() < 2) return std::vector<std::uint64_t>{0};
  addresses.erase(addresses.begin());
  return addresses;
}

// Puts texts into the thread's memory, and before them a list of the addresses of all but the first, which
// `rest` continues. Gives the addresses of the first text and of that list.
std::optional<std::pair<std::uint64_t, std::uint64_t>> put_texts(
    BorrowedThread& borrowed, pid_t thread, const Strings& texts,
    const std::vector<std::uint64_t>& rest = {}) {
  const std::size_t list_size = (texts.size() - 1 + rest.size()) * sizeof(std::uint64_t);
  std::string joined;
  for (const auto& text : texts) joined.append(text).push_back('\0');
  const std::uint64_t start = borrowed.allocate(list_size + joined.size());
  std::vector<std::uint64_t> list;
  for (std::uint64_t at = 0, next = start + list_size; at + 1 < texts.size(); ++at)
    list.push_back(next += texts[at].size() + 1);
  list.insert(list.end(), rest.begin(), rest.end());
  joined.insert(0, reinterpret_cast<const char*>(list.data()), list_size);
  if (start == 0 || write_memory(thread, start, joined) != 0) return std::nullopt;
  return std::pair(start + list_size, start);
}

}  // namespace

Answer Queries::give_up(const Place& place, int error) {
  if (out_of_reach_.empty()) out_of_reach_ = place.path;
  return Answer::of(error);
}

std::optional<Answer> Queries::repeat_at(const Asked& asked, const Place& place) {
  const Request& request = asked.request;
  const Query query = asked.call.query;
  const bool needs_folder =
      query == Query::enter || (query == Query::open_path && (request.flags & O_DIRECTORY) != 0);
  if (needs_folder && !place.is(S_IFDIR)) return Answer::of(ENOTDIR);
  if (place.nameless || is_within(place.path, "/proc") || kernel_finds(request.thread, request.path, place))
    return Answer::to_kernel();
  // The kernel hands over no descriptor with O_PATH. For a folder, one that is open for reading does as well.
  if (query == Query::open_path && place.is(S_IFDIR) && read_rules_.allows(place)) {
    Fd folder(
        openat(place.folder.get(), place.name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (folder)
      return Answer{Answer::Kind::descriptor, 0, std::move(folder), (request.flags & O_CLOEXEC) != 0};
  }
  BorrowedThread borrowed(asked.notice, asked.listener);
  if (borrowed.refusal() != 0) return give_up(place, borrowed.refusal());
  const auto put = put_texts(borrowed, request.thread, {setting_.paths->on_host(place.path)});
  if (!put) return std::nullopt;
  const auto flags = static_cast<std::uint32_t>(request.flags);
  if (query == Query::enter) borrowed.call(SYS_chdir, {put->first, 0, 0, 0, untrapped_open});
  if (query == Query::watch)
    borrowed.call(SYS_inotify_add_watch, {asked.notice.arguments[0], put->first, flags, 0, untrapped_open});
  if (query == Query::open_path) borrowed.call(SYS_openat, {0, put->first, flags, 0, untrapped_open});
  return std::nullopt;
}

// The kernel would look for a script's interpreter on the host, and give it the host's path of the script. So
// the interpreter is started in its place.
std::optional<Answer> Queries::run(const Asked& asked, const Place& place) {
  const Request& request = asked.request;
  const int folder = place.folder.get();
  if (place.nameless || is_within(request.path.text, "/proc/self/exe")) return Answer::to_kernel();
  if (!place.is(S_IFREG)) return Answer::of(place.is(S_IFLNK) ? ELOOP : EACCES);
  if (faccessat(folder, place.name.c_str(), X_OK, AT_EACCESS) != 0) return Answer::of(errno);
  const Fd file(openat(folder, place.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  FileStatus status{};
  const bool is_readable = fstat(file.get(), &status) == 0 && !read_rules_.hides(place.path, status);
  const Strings line =
      is_readable && !setting_.stand_ins.contains(place.path) ? script_line(file) : Strings();
  bool is_diverted = false;
  const auto interpreter = line.empty() || read_rules_.is_of_system(line[0])
                               ? std::nullopt
                               : std::optional(resolver_.resolve(request.thread, {.text = line[0]},
                                                                 Links::follow, 0, &is_diverted));
  if (!is_diverted && (is_within(request.path.text, "/proc") || is_within(request.path.text, "/dev/fd") ||
                       kernel_finds(request.thread, request.path, place)))
    return Answer::to_kernel();
  if (is_diverted && (!*interpreter || !(*interpreter)->status)) return Answer::of(ENOENT);
  Strings texts{setting_.paths->on_host(place.path)};
  OrErrno<std::vector<std::uint64_t>> rest;
  if (!line.empty()) {
    texts[0] = is_diverted ? setting_.paths->on_host((*interpreter)->path) : line[0];
    texts.insert(texts.end(), line.begin(), line.end());
    texts.push_back(request.path.folder == AT_FDCWD ? request.path.text : place.path);
    rest = later_arguments(request.thread, asked.after_path(1));
  }
  if (!rest) return Answer::of(rest.error());
  BorrowedThread borrowed(asked.notice, asked.listener);
  if (borrowed.refusal() != 0) return give_up(place, borrowed.refusal());
  if (const auto put = put_texts(borrowed, request.thread, texts, *rest)) {
    borrowed.call(SYS_execve, {put->first, line.empty() ? asked.after_path(1) : put->second,
                               asked.after_path(2), 0, untrapped_open});
  }
  return std::nullopt;
}

}  // namespace opkit::broker
