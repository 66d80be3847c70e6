#include "sandbox/os/this_program.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <csignal>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"

namespace opkit {

Result<std::string> this_program_path() {
  if (auto path = real_path("/proc/self/exe")) return std::move(*path);
  return fail(Outcome::unavailable, "cannot find opkit's own program",
              "see that it still exists, and mount /proc");
}

std::string path_as_started() {
  const auto* path = std::bit_cast<const char*>(getauxval(AT_EXECFN));
  return path != nullptr ? path : "";
}

Result<void> run_this_program(const std::string& folder, const Strings& arguments, std::string_view input,
                              const std::vector<int>& passed, Inherited inherited) {
  const Fd memory(memfd_create("input", MFD_CLOEXEC));
  if (!memory || !write_all(memory.get(), input) || lseek(memory.get(), 0, SEEK_SET) != 0)
    return fail(Outcome::unavailable, "cannot pass input to a second opkit: " + error_text(errno));

  const int end = first_passed_fd + static_cast<int>(passed.size());
  std::vector<Fd> copies;  // Above their places, so that putting one there overwrites no other.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_adddup2(&actions, memory.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  for (const int fd : passed) {
    const int place = first_passed_fd + static_cast<int>(copies.size());
    posix_spawn_file_actions_adddup2(&actions, copies.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, end)).get(),
                                     place);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, end);

  sigset_t none;
  sigset_t stopping;
  sigemptyset(&none);
  sigemptyset(&stopping);
  sigaddset(&stopping, SIGTERM);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &stopping);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  Strings words{"opkit"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv;
  for (auto& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, argv.data(),
                                inherited == Inherited::environment ? environ : &argv.back());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return fail(Outcome::unavailable, "cannot start a second opkit: " + error_text(error));
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0) return {};
  return fail(Outcome::unavailable, fmt::format("`opkit {}` failed", join(arguments, " ")));
}

}  // namespace opkit
