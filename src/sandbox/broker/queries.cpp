#include "sandbox/broker/queries.hpp"

#include <linux/limits.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/base/paths.hpp"
#include "sandbox/broker/caller.hpp"

namespace opkit::broker {
namespace {

Links links_in_query(Query query, const Request& request) {
  const int keeping = query == Query::open_path ? O_NOFOLLOW
                      : query == Query::watch   ? IN_DONT_FOLLOW
                                                : AT_SYMLINK_NOFOLLOW;
  return (request.flags & keeping) == 0 || request.path.text.ends_with('/') ? Links::follow : Links::keep;
}

bool is_about_attributes(Query query) { return query == Query::attribute || query == Query::attribute_names; }

Fd path_descriptor_of(const Place& place) {
  return place.nameless ? Fd::open(own_link(place.nameless), O_PATH)
                        : Fd(openat(place.folder.get(), place.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

// Only into the memory of a thread that still waits, as its id could be another's by now.
Answer fill_in(const Notice& notice, const Listener& listener, std::uint64_t address, std::string_view bytes,
               std::size_t result) {
  if (!listener.is_waiting(notice)) return Answer::of(EINTR);
  if (const int error = write_memory(notice.thread, address, bytes); error != 0) return Answer::of(error);
  return Answer::returning(static_cast<std::int64_t>(result));
}

template <class Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

std::optional<Answer> Queries::serve(const Notice& notice, const PathQuery& call, Listener& listener) {
  auto request = read_request(notice, {call.number, Operation::open, call.arguments, call.flags});
  const bool is_brokers = is_about_attributes(call.query);
  if (!request) return is_brokers ? Answer::of(request.error()) : Answer::to_kernel();
  const Asked asked{notice, call, listener, std::move(*request)};
  if (call.query == Query::current_folder) return tell_current_folder(asked);
  const PathArgument& path = asked.request.path;
  if (!is_brokers && (path.text.empty() || read_rules_.is_of_system(path.text))) return Answer::to_kernel();
  bool is_diverted = false;
  const auto place =
      resolver_.resolve(notice.thread, path, links_in_query(call.query, asked.request), 0, &is_diverted);
  int error = place ? 0 : place.error().error;
  if (place && !place->status) error = ENOENT;
  if (error == 0 && place->has_final_slash && !place->is(S_IFDIR)) error = ENOTDIR;
  if (error != 0) return is_diverted || is_brokers ? Answer::of(error) : Answer::to_kernel();
  if (is_brokers) return tell_attributes(asked, *place);
  // As at the full level, so that `[ -r .env ] && . .env` goes on.
  const bool asks_right =
      call.query == Query::run || (call.query == Query::access && asked.request.mode != 0);
  if (asks_right && place->is(S_IFREG) && !place->nameless && !setting_.stand_ins.contains(place->path) &&
      !read_rules_.allows(*place))
    return Answer::of(EACCES);
  if (call.query == Query::run) return run(asked, *place);
  const bool may_name_own = call.query == Query::link_text && is_within(place->path, "/proc");
  return is_diverted || may_name_own ? serve_at(asked, *place) : Answer::to_kernel();
}

std::optional<Answer> Queries::serve_at(const Asked& asked, const Place& place) {
  const Query query = asked.call.query;
  const auto give = [&](long result, std::size_t buffer, const auto& value) {
    return result < 0 ? Answer::of(errno)
                      : fill_in(asked.notice, asked.listener, asked.after_path(buffer), bytes_of(value), 0);
  };
  if (query == Query::status) return give(0, 1, *place.status);
  if (query == Query::link_text) return tell_link_text(asked, place);
  if (query >= Query::enter) return repeat_at(asked, place);
  const Fd file = path_descriptor_of(place);
  if (!file) return Answer::of(errno);
  const int flags = asked.request.flags | AT_EMPTY_PATH;
  if (query == Query::access)
    return Answer::of(error_of(syscall(SYS_faccessat2, file.get(), "", asked.request.mode, flags)));
  if (query == Query::file_system) {
    struct statfs found{};
    return give(fstatfs(file.get(), &found), 1, found);
  }
  struct statx found{};
  return give(statx(file.get(), "", flags, static_cast<unsigned>(asked.after_path(2)), &found), 3, found);
}

Answer Queries::tell_current_folder(const Asked& asked) const {
  const Notice& notice = asked.notice;
  const auto real = link_text(AT_FDCWD, descriptor_link(notice.thread, AT_FDCWD).c_str());
  if (!real) return Answer::to_kernel();
  const std::string seen = setting_.paths->as_seen(*real) + '\0';
  if (*real + '\0' == seen || (real->ends_with(" (deleted)") && !exists(*real))) return Answer::to_kernel();
  if (seen.size() > notice.arguments[1]) return Answer::of(ERANGE);
  return fill_in(notice, asked.listener, notice.arguments[0], seen, seen.size());
}

Answer Queries::tell_link_text(const Asked& asked, const Place& place) const {
  const auto size = static_cast<int>(asked.after_path(2));
  if (size <= 0 || !place.is(S_IFLNK)) return Answer::of(EINVAL);
  const bool is_in_proc = is_within(place.path, "/proc");
  if (is_in_proc && (parent_of(place.path) == "/proc" || !read_rules_.allows(place)))
    return Answer::to_kernel();
  auto text = link_text(place.folder.get(), place.name.c_str());
  if (!text) return Answer::of(text.error());
  const std::string shown = (is_in_proc ? setting_.paths->as_seen(*text) : *text).substr(0, size);
  return fill_in(asked.notice, asked.listener, asked.after_path(1), shown, shown.size());
}

// What may not be read has none.
Answer Queries::tell_attributes(const Asked& asked, const Place& place) const {
  const bool lists = asked.call.query == Query::attribute_names;
  if (!read_rules_.allows(place)) return Answer::of(lists ? 0 : ENODATA);
  const std::size_t buffer = lists ? 1 : 2;
  std::string bytes(std::min<std::uint64_t>(asked.after_path(buffer + 1), XATTR_SIZE_MAX), '\0');
  const Fd file = path_descriptor_of(place);
  if (!file) return Answer::of(errno);
  const std::string link = own_link(file);
  const auto size = lists ? listxattr(link.c_str(), bytes.data(), bytes.size())
                          : getxattr(link.c_str(), asked.request.name.c_str(), bytes.data(), bytes.size());
  if (size < 0) return Answer::of(errno);
  const auto count = static_cast<std::size_t>(size);
  return fill_in(asked.notice, asked.listener, asked.after_path(buffer),
                 std::string_view(bytes).substr(0, count), count);
}

}  // namespace opkit::broker
