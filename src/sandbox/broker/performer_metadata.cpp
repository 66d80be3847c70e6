#include <sys/xattr.h>
#include <unistd.h>

#include "core/base/paths.hpp"
#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/performer.hpp"

// Landlock covers none of these, so they never go back to the kernel.
namespace opkit::broker {
namespace {

// `file` is a path descriptor. Its link in /proc leads to the file itself, even if that is a link.
int apply(const Request& request, const Fd& file) {
  const std::string link = own_link(file);
  switch (request.operation) {
    case Operation::truncate: return error_of(truncate(link.c_str(), request.length));
    case Operation::change_mode: return error_of(chmod(link.c_str(), request.mode));
    case Operation::change_owner:
      return error_of(fchownat(file.get(), "", request.user, request.group, AT_EMPTY_PATH));
    case Operation::change_times:
      return error_of(
          utimensat(file.get(), "", request.times ? request.times->data() : nullptr, AT_EMPTY_PATH));
    case Operation::set_attribute:
      return error_of(setxattr(link.c_str(), request.name.c_str(), request.value.data(), request.value.size(),
                               static_cast<int>(request.length)));
    default: return error_of(removexattr(link.c_str(), request.name.c_str()));
  }
}

bool keeps_owner(const Request& request, const FileStatus& status) {
  return (request.user == static_cast<uid_t>(-1) || request.user == status.st_uid) &&
         (request.group == static_cast<gid_t>(-1) || request.group == status.st_gid);
}

}  // namespace

int Performer::allow_protected_metadata(const Request& request, const Place& place, Guard guard) {
  if (request.operation == Operation::change_mode) return protected_.allow_mode(place, guard, request.mode);
  const bool is_harmless =
      request.operation == Operation::change_times ||
      (request.operation == Operation::change_owner && keeps_owner(request, *place.status));
  // Programs that copy a file try to copy its attributes, and go on where there are none.
  if (request.operation == Operation::set_attribute || request.operation == Operation::remove_attribute)
    return EOPNOTSUPP;
  return is_harmless ? 0 : gate_.refuse(place.path);
}

int Performer::change_metadata(const Request& request) {
  if ((request.flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0) return EINVAL;
  if (request.operation == Operation::truncate && request.length < 0) return EINVAL;
  if (just_made_ && caller_.has_open(request.thread, request.path.folder, just_made_status_))
    return apply(request, just_made_);
  const bool follows = (request.flags & AT_SYMLINK_NOFOLLOW) == 0 || request.path.text.ends_with('/');
  auto place = resolver_.resolve(request.thread, request.path, follows ? Links::follow : Links::keep);
  if (!place || !place->status) return place ? ENOENT : place.error().error;
  if (place->has_final_slash && !place->is(S_IFDIR)) return ENOTDIR;
  if (place->nameless) {
    if (protected_.is_private(*place->status) && request.operation == Operation::set_attribute)
      return EOPNOTSUPP;
    return may_change_nameless(*place) ? apply(request, place->nameless) : EACCES;
  }
  if (place->is(S_IFLNK) && request.operation == Operation::change_mode) return EOPNOTSUPP;
  if (is_within(place->path, "/dev") && !gate_.is_writable(place->path) &&
      zone_of(gate_.rules(), place->path) != Zone::scratch)
    return request.operation == Operation::change_times && !request.times ? 0 : EPERM;
  return change_named(request, *place);
}

int Performer::change_named(const Request& request, Place& place) {
  const auto ruling = gate_.judge(place, {place.is(S_IFDIR) ? EntryKind::folder : EntryKind::file});
  if (!ruling || !place.status) return ruling ? ENOENT : ruling.error();
  if (read_rules_.is_hidden_file(*place.status)) return EACCES;
  place.is_on_host = false;  // The entry stays the same one.
  if (const int error =
          ruling->guard != Guard::none ? allow_protected_metadata(request, place, ruling->guard) : 0;
      error != 0)
    return error;
  if (setting_.stand_ins.contains(place.path)) return 0;
  const Fd file(openat(place.folder.get(), place.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!file) return errno;
  // A file with another time can be known as unchanged only by its content.
  const bool risks_content =
      request.operation == Operation::truncate || request.operation == Operation::change_times;
  const int error =
      gate_.save(place.path, place.status, *ruling, risks_content ? Stake::content : Stake::mode);
  return gate_.conclude(error != 0 ? error : apply(request, file), place);
}

}  // namespace opkit::broker
