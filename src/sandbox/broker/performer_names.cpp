#include <unistd.h>

#include <cstdio>

#include "core/base/paths.hpp"
#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/performer.hpp"

namespace opkit::broker {
namespace {

Creation creation_of(const Request& request) {
  if (request.operation == Operation::make_folder)
    return {EntryKind::folder, (request.mode & ACCESSPERMS) == S_IRWXU};
  return {request.operation == Operation::make_link ? EntryKind::link : EntryKind::file};
}

// `git init` tries whether links work, and switches them off for good if not.
bool is_gits_trial_link(const Request& request, const Place& place) {
  constexpr std::size_t trial_name = 7;
  return request.value == "testing" && place.name.size() == trial_name && place.name.starts_with('t');
}

int removal_error(const Place& place, bool as_folder) {
  if (place.final_dots != 0 && !as_folder) return EISDIR;
  if (place.final_dots != 0) return place.final_dots == 1 ? EINVAL : ENOTEMPTY;
  if (!place.status) return ENOENT;
  const int mismatch = place.is(S_IFDIR) ? EISDIR : ENOTDIR;
  if (place.has_final_slash && !as_folder) return mismatch;
  return place.is(S_IFDIR) == as_folder ? 0 : place.type_error(mismatch);
}

}  // namespace

int Performer::make(const Request& request) {
  const Creation creation = creation_of(request);
  if (creation.kind == EntryKind::link && request.value.empty()) return ENOENT;
  auto place = resolver_.resolve(request.thread, request.path, Links::keep);
  const auto ruling = judge_new(place, creation);
  if (!ruling) return ruling.error();
  const int folder = place->folder.get();
  const char* const name = place->name.c_str();
  if (creation.kind == EntryKind::link) {
    const bool is_trial = is_gits_trial_link(request, *place) &&
                          guard_of(gate_.rules(), place->path, EntryKind::file) == Guard::none;
    if (ruling->guard != Guard::none && !is_trial)
      return protected_.replace(*place, ruling->guard, {S_IFLNK | ACCESSPERMS, request.value});
    const int error = gate_.save(place->path, {}, *ruling, Stake::name);
    return gate_.conclude(error != 0 ? error : error_of(symlinkat(request.value.c_str(), folder, name)),
                          *place);
  }
  const bool is_folder = creation.kind == EntryKind::folder;
  if (ruling->guard != Guard::none && (!is_folder || must_be_file(gate_.rules(), place->path)))
    return gate_.refuse(place->path);
  // Without a capability one can make only the device that an overlay takes for a removed file.
  if (!is_folder && (S_ISCHR(request.mode) || S_ISBLK(request.mode))) return EPERM;
  const auto mode = new_mode(request);
  int error = mode ? gate_.save(place->path, {}, *ruling, Stake::name) : mode.error();
  if (error == 0)
    error = error_of(is_folder ? mkdirat(folder, name, mode->given) : mknodat(folder, name, mode->given, 0));
  if (error == 0 && mode->missing != 0)
    add_to_mode(Fd(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)), mode->missing);
  if (error == 0 && is_folder && ruling->guard != Guard::none) protected_.note_folder(place->path);
  return gate_.conclude(error, *place);
}

// EXDEV makes programs copy instead, and each side of a copy is judged by itself.
int Performer::hard_link(const Request& request) {
  if ((request.flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) != 0) return EINVAL;
  const bool follows = (request.flags & AT_SYMLINK_FOLLOW) != 0 || request.path.text.ends_with('/');
  const auto from = resolver_.resolve(request.thread, request.path, follows ? Links::follow : Links::keep);
  if (!from || !from->status) return from ? ENOENT : from.error().error;
  if (from->has_final_slash && !from->is(S_IFDIR)) return ENOTDIR;
  const EntryKind kind = kind_of(from->status->st_mode);
  auto to = resolver_.resolve(request.thread, request.second, Links::keep);
  const auto target = judge_new(to, {kind == EntryKind::link ? kind : EntryKind::file});
  if (!target) return target.error();
  if (kind == EntryKind::folder) return EPERM;
  const bool is_own = made_nameless_.contains({from->status->st_dev, from->status->st_ino});
  const Ruling source = from->nameless ? Ruling{is_own ? target->permit : Permit::refused}
                                       : gate_.judge_below(from->path, kind);
  if (source.permit != target->permit || source.guard != Guard::none ||
      holds_refs(gate_.rules(), from->path) || holds_refs(gate_.rules(), to->path))
    return from->nameless && !is_own ? ENOENT : EXDEV;
  if (target->guard != Guard::none) return gate_.refuse(to->path, {kind});
  // From now on the file can be written under its new name.
  int error = from->nameless ? 0 : gate_.save(from->path, from->status, source, Stake::move);
  if (error == 0) error = gate_.save(to->path, {}, *target, Stake::name);
  if (error == 0) {
    error = error_of(from->nameless ? linkat(AT_FDCWD, own_link(from->nameless).c_str(), to->folder.get(),
                                             to->name.c_str(), AT_SYMLINK_FOLLOW)
                                    : linkat(from->folder.get(), from->name.c_str(), to->folder.get(),
                                             to->name.c_str(), 0));
  }
  return gate_.conclude(error, *to);
}

int Performer::remove(const Request& request) {
  if ((request.flags & ~AT_REMOVEDIR) != 0) return EINVAL;
  auto place = resolver_.resolve(request.thread, request.path, Links::keep);
  if (!place) return place.error().error;
  if (const int error = removal_error(*place, request.flags != 0); error != 0) return error;
  if (gate_.is_fixed(*place)) return EBUSY;
  const auto ruling = gate_.judge(*place, {kind_of(place->status->st_mode)});
  if (!ruling || !place->status) return ruling ? ENOENT : ruling.error();
  // An empty folder protects nothing.
  const bool is_guarded = ruling->guard != Guard::none && !place->is(S_IFDIR);
  int error = is_guarded ? protected_.allow_removal(*place, request.thread) : 0;
  if (error == 0) error = gate_.save(place->path, place->status, *ruling, Stake::name);
  if (error == 0) error = error_of(unlinkat(place->folder.get(), place->name.c_str(), request.flags));
  return gate_.conclude_removal(error, *place);
}

}  // namespace opkit::broker
