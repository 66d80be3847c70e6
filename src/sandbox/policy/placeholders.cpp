#include "sandbox/policy/placeholders.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "core/base/digest.hpp"
#include "core/base/scanning.hpp"
#include "core/base/shell.hpp"

namespace opkit {
namespace {

// Any write moves this time, and a build tool takes the file for out of date. Real files may have 0 or 1.
constexpr time_t placeholder_time = 7654;

// Each path has a byte of one file in the state folder, since commands may lock their own files.
bool lock_byte_of(const std::string& path, const Fd& holds, int command, short type) {
  constexpr int hexadecimal = 16;
  const off_t byte = std::stoll(digest(path).substr(0, 15), nullptr, hexadecimal);
  struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(holds.get(), command, &range) == 0;
}

// The kernel gives no lease on a file that anyone else has open.
bool is_open_elsewhere(const std::string& path) {
  const Fd file = Fd::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  fcntl(file.get(), F_SETSIG, SIGURG);  // Unlike the usual signal for a broken lease, this one is harmless.
  return fcntl(file.get(), F_SETLEASE, F_WRLCK) != 0 && errno == EAGAIN;
}

bool is_copy_target(const std::vector<Strings>& commands, const PathGrant& grant, const std::string& cwd) {
  const auto names_it = [&](const std::string& word) {
    return normal_path(join_path(cwd, word)) == grant.spelled;
  };
  bool found = false;
  for (const auto& words : commands) {
    const auto has = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::any_of(words, [&](const auto& word) { return is_one_of(name_of(word), names); });
    };
    if (has({"mkdir", "-d", "-t"}) && std::ranges::any_of(words, names_it)) return false;
    // As a later word, `install` belongs to npm, pip or make.
    const bool copies = has({"cp", "mv", "ln"}) || is_one_of(name_of(words[0]), {"install", "rsync"});
    found = found || (copies && !words.back().ends_with('/') && names_it(words.back()));
  }
  return found;
}

}  // namespace

// git makes its own files, and would misread an empty one.
bool needs_placeholder(const PathGrant& grant) {
  return grant.access == Access::write && !link_status_of(grant.path) &&
         !contains(grant.spelled + '/', "/.git/");
}

bool is_left_to_the_command(const Reach& reach, const PathGrant& grant) {
  const auto holds_it = [&](const PathGrant& wider) {
    return wider.access == Access::write && is_within(parent_of(grant.path), wider.path) &&
           is_folder(wider.path);
  };
  return grant.kind_is_guessed && !grant.beyond_defaults && needs_placeholder(grant) &&
         is_folder(std::string(parent_of(grant.path))) && std::ranges::any_of(reach.paths, holds_it);
}

void mark_copy_targets(Reach& reach, const Strings& argv, const std::string& cwd) {
  for (auto& grant : reach.paths) {
    if (grant.kind_is_guessed && !grant.is_file && needs_placeholder(grant))
      grant.is_file = is_copy_target(simple_commands(argv), grant, cwd);
  }
}

Result<void> make_placeholder(const std::string& path, bool is_file) {
  if (auto made = make_folders(std::string(is_file ? parent_of(path) : path), 0777); !made || !is_file)
    return made;
  const Fd file = Fd::open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (!file && errno != EEXIST)
    return fail(Outcome::unavailable, fmt::format("cannot create {}: {}", path, error_text(errno)));
  const std::array<timespec, 2> times{{{placeholder_time, 0}, {placeholder_time, 0}}};
  if (file) futimens(file.get(), times.data());
  return {};
}

bool is_untouched_placeholder(const std::string& path) {
  const auto status = link_status_of(path);
  return status && status->st_size == 0 && status->st_mtim.tv_sec == placeholder_time;
}

Result<void> Placeholders::create(const Reach& reach, SandboxLevel level) {
  for (const auto& grant : reach.paths) {
    if (grant.access != Access::write) continue;
    // An empty file may be another call's placeholder.
    const auto status = link_status_of(grant.path);
    if (status && (!S_ISREG(status->st_mode) || status->st_size > 0)) continue;
    if (status || grant.is_file) hold(grant.path);
    if (!needs_placeholder(grant) || (level == SandboxLevel::full && is_left_to_the_command(reach, grant)))
      continue;
    if (auto made = make_placeholder(grant.path, grant.is_file); !made) return made;
  }
  return {};
}

void Placeholders::hold(const std::string& path) {
  if (!holds_ && require_state(site_) && make_folders(site_.state))
    holds_ = Fd::open(site_.state + "/placeholders", O_RDWR | O_CREAT);
  while (!lock_byte_of(path, holds_, F_OFD_SETLKW, F_RDLCK) && errno == EINTR) {
  }
  files_.push_back(path);
}

Placeholders::~Placeholders() {
  for (const auto& path : files_) {
    lock_byte_of(path, holds_, F_OFD_SETLK, F_UNLCK);
    const bool is_held = !lock_byte_of(path, holds_, F_OFD_SETLK, F_WRLCK) && errno == EAGAIN;
    if (!is_held && is_untouched_placeholder(path) && !is_open_elsewhere(path)) unlink(path.c_str());
    lock_byte_of(path, holds_, F_OFD_SETLK, F_UNLCK);
  }
}

}  // namespace opkit
