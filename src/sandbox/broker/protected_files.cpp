#include "sandbox/broker/protected_files.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "sandbox/broker/caller.hpp"
#include "sandbox/policy/git_config_rules.hpp"

namespace opkit::broker {
namespace {

constexpr std::size_t max_protected_file = 16 * mib;
constexpr std::size_t most_private_files = 256;

OrErrno<Content> content_of(const Fd& file) {
  FileStatus status{};
  if (!file || fstat(file.get(), &status) != 0) return errno_of();
  auto bytes =
      S_ISREG(status.st_mode) ? read_all(file.get(), max_protected_file, "") : fail(Outcome::invalid, "");
  if (!bytes) return errno_of(EFBIG);
  return Content{status.st_mode, std::move(*bytes)};
}

// In the target's own folder where that can be, since git notes the inode of what it writes.
Fd make_private_file(const Place& place) {
  Fd file(openat(place.folder.get(), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR));
  return file || errno == EACCES ? std::move(file) : Fd(memfd_create("private", MFD_CLOEXEC));
}

int make_entry(int folder, const std::string& name, const Content& content, const Fd& file) {
  if (S_ISLNK(content.mode)) return error_of(symlinkat(content.bytes.c_str(), folder, name.c_str()));
  if (file && linkat(AT_FDCWD, own_link(file).c_str(), folder, name.c_str(), AT_SYMLINK_FOLLOW) == 0)
    return 0;
  const Fd made(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  return made && write_all(made.get(), content.bytes)
             ? error_of(fchmod(made.get(), content.mode & ACCESSPERMS))
             : errno;
}

}  // namespace

OrErrno<Content> read_content(const Place& place) {
  if (!place.status) return errno_of(ENOENT);
  if (!place.is(S_IFLNK))
    return content_of(
        Fd(openat(place.folder.get(), place.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)));
  return link_text(place.folder.get(), place.name.c_str()).map([&](std::string text) {
    return Content{place.status->st_mode, std::move(text)};
  });
}

// The kernel gives no read lease on such a file.
bool is_open_for_writing(const Fd& file) {
  fcntl(file.get(), F_SETSIG, SIGURG);  // Unlike the usual signal for a broken lease, this one is harmless.
  return fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 || fcntl(file.get(), F_SETLEASE, F_UNLCK) != 0;
}

ProtectedFiles::ProtectedFiles(const Setting& setting, const Resolver& resolver, Gate& gate)
    : setting_(setting),
      resolver_(resolver),
      gate_(gate),
      known_(setting, gate.tips()),
      vetting_(setting.context, gate.rules()) {}

OrErrno<Content> ProtectedFiles::read_real(const Place& place) const {
  if (!setting_.stand_ins.contains(place.path)) return read_content(place);
  return content_of(Fd::open(place.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
}

OrErrno<Content> ProtectedFiles::read_shown(const Place& place) const {
  auto content = read_real(place);
  if (content && setting_.stand_ins.contains(place.path)) content->bytes = redact_git_config(content->bytes);
  return content;
}

OrErrno<Fd> ProtectedFiles::open(Place place, Guard guard, int flags, mode_t mode) {
  if (private_.size() == most_private_files || (place.status && !place.is(S_IFREG)))
    return errno_of(gate_.refuse(place.path));
  auto content = place.status ? read_shown(place) : Content{mode};
  if (!content) return errno_of(gate_.refuse(place.path));
  const Fd made = make_private_file(place);
  if (!made || ((flags & O_TRUNC) == 0 && !write_all(made.get(), content->bytes))) return errno_of();
  PrivateFile written{std::move(place), guard, Fd::open(own_link(made), O_RDONLY)};
  Fd handed = Fd::open(own_link(made), flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW));
  if (!written.file || !handed || fchmod(made.get(), content->mode & ACCESSPERMS) != 0 ||
      fstat(made.get(), &written.status) != 0)
    return errno_of();
  private_.push_back(std::move(written));
  return handed;
}

bool ProtectedFiles::is_private(const FileStatus& status) const {
  return std::ranges::any_of(private_, [&](const PrivateFile& written) {
    return written.status.st_ino == status.st_ino && written.status.st_dev == status.st_dev;
  });
}

void ProtectedFiles::settle(bool is_the_end) {
  std::erase_if(private_, [&](PrivateFile& written) {
    if (!is_the_end && is_open_for_writing(written.file)) return false;
    settle_one(written);
    return true;
  });
  for (; is_the_end && !made_folders_.empty(); made_folders_.pop_back()) {
    const std::string& path = made_folders_.back();
    if (std::ranges::none_of(dropped_, [&](const auto& file) { return is_within(file, path); })) continue;
    if (const auto place = resolver_.place_at(path))
      unlinkat(place->folder.get(), place->name.c_str(), AT_REMOVEDIR);
  }
}

void ProtectedFiles::settle_one(PrivateFile& written) {
  Place& place = written.place;
  // Its folder may have been moved, and is then no longer the one that was judged.
  const bool is_in_place =
      link_text(AT_FDCWD, own_link(place.folder).c_str()) == std::string(parent_of(place.path));
  auto content = content_of(written.file);
  if (is_in_place && place.look() == 0 && content &&
      publish_if_harmless(place, written.guard, std::move(*content), written.file))
    return;
  gate_.drop(dropped_.emplace_back(place.path));
  const auto earlier = removed_.find(place.path);
  if (is_in_place && !place.status && earlier != removed_.end()) put(place, earlier->second, {});
}

int ProtectedFiles::replace(Place& place, Guard guard, const Content& content) {
  if (publish_if_harmless(place, guard, content, {})) return 0;
  const auto earlier = removed_.find(place.path);
  if (!place.status && earlier != removed_.end()) put(place, earlier->second, {});
  return gate_.refuse(place.path, {kind_of(content.mode)});
}

bool ProtectedFiles::publish_if_harmless(Place& place, Guard guard, Content content, const Fd& file) {
  const auto present = place.status ? read_real(place) : Content{};
  if (!present) return false;
  const bool has_stand_in = place.status && setting_.stand_ins.contains(place.path);
  if (has_stand_in) {
    auto restored = restore_git_config(content.bytes, present->bytes);
    if (!restored) return false;
    content.bytes = std::move(*restored);
  }
  if (place.status && content.bytes == present->bytes && (content.mode == present->mode || has_stand_in))
    return true;
  if (place.status) known_.remember(place.path, *present);
  const bool is_harmless =
      known_.knows(place.path, protected_root(gate_.rules(), place.path), content) ||
      (S_ISREG(content.mode) && vetting_.allows(guard, place.path, present->bytes, content.bytes));
  return is_harmless && (has_stand_in ? put_behind_stand_in(place, content) : put(place, content, file)) == 0;
}

int ProtectedFiles::put(Place& place, const Content& content, const Fd& file) {
  const int folder = place.folder.get();
  const std::string draft = ".opkit-" + random_id();
  int error = gate_.save(place.path, place.status, {Permit::granted}, Stake::name);
  if (error == 0) error = make_entry(folder, draft, content, file);
  if (error == 0) error = error_of(renameat(folder, draft.c_str(), folder, place.name.c_str()));
  if (error != 0) unlinkat(folder, draft.c_str(), 0);
  return gate_.conclude(error, place);
}

// In place, since a rename would take the stand-in off the name. git holds its lock meanwhile.
int ProtectedFiles::put_behind_stand_in(const Place& place, const Content& content) {
  if (setting_.journal == nullptr) return EROFS;
  const auto overwrite = [](const std::string& path, std::string_view bytes) {
    const Fd file = Fd::open(path, O_WRONLY | O_NOFOLLOW);
    return file && write_all(file.get(), bytes) ? error_of(ftruncate(file.get(), std::ssize(bytes))) : errno;
  };
  int error = gate_.save(place.path, link_status_of(place.path), {Permit::granted}, Stake::content);
  if (error == 0) error = gate_.conclude(overwrite(place.path, content.bytes), place);
  return error == 0 ? overwrite(setting_.stand_ins.at(place.path), redact_git_config(content.bytes)) : error;
}

int ProtectedFiles::allow_removal(const Place& place, pid_t thread) {
  const WriteRules& rules = gate_.rules();
  const Creation entry{kind_of(place.status->st_mode)};
  // A credential in git's settings may be the only copy, and what undo keeps expires.
  if (setting_.stand_ins.contains(place.path)) return gate_.refuse(place.path);
  if (is_removed_only_by_git(rules, place.path)) {
    const std::string program = program_of(thread);
    if (name_of(program) != "git" || zone_of(rules, program) != Zone::read_only ||
        is_within(program, rules.workspace))
      return gate_.refuse(place.path, entry);
  }
  if (auto content = read_content(place)) {
    known_.remember(place.path, *content);
    removed_[place.path] = std::move(*content);
  }
  return 0;
}

// `git init` tries out the executable bit on its settings.
int ProtectedFiles::allow_mode(const Place& place, Guard guard, mode_t mode) {
  const mode_t present = place.status->st_mode;
  if ((mode & ALLPERMS) == (present & ALLPERMS)) return 0;
  const mode_t needed = place.is(S_IFDIR) ? S_IRUSR | S_IXUSR : S_IRUSR;
  if ((mode & needed) != needed || (mode & ~present & S_IWOTH) != 0) return gate_.refuse(place.path);
  constexpr mode_t executable = S_IXUSR | S_IXGRP | S_IXOTH;
  if (place.is(S_IFDIR) || guard == Guard::git_settings || ((mode ^ present) & executable) == 0) return 0;
  auto content = read_content(place);
  if (content) content->mode = S_IFREG | mode;
  const bool is_known = content && (mode & executable) != 0 &&
                        known_.knows(place.path, protected_root(gate_.rules(), place.path), *content);
  return is_known ? 0 : gate_.refuse(place.path);
}

}  // namespace opkit::broker
