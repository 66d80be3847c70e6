#include "sandbox/os/setup_fixes.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

constexpr const char* container_advice =
    "This is a container. These flags of `docker run` allow namespaces, and weaken the container's own "
    "walls:\n"
    "  --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
    "systempaths=unconfined";

// In a profile a path is a pattern, so any other could name more programs than this one.
bool is_plain_in_profile(std::string_view path) {
  return std::ranges::none_of(path, [](char c) {
    return static_cast<unsigned char>(c) < ' ' ||
           std::string_view(R"("\*?[]{}^@)").find(c) != std::string::npos;
  });
}

SetupStep apparmor_step(const std::string& program) {
  const std::string file = "/etc/apparmor.d/opkit";
  return {
      "AppArmor restricts user namespaces, as on Ubuntu 24.04. This allows them to whatever program lies at "
      "opkit's path.",
      file,
      fmt::format("abi <abi/4.0>,\nprofile opkit \"{}\" flags=(unconfined) {{\n  userns,\n}}\n", program),
      {"apparmor_parser", "-r", file}};
}

SetupStep sysctl_step(const Strings& settings) {
  const std::string file = "/etc/sysctl.d/60-opkit.conf";
  return {"User namespaces are turned off. This allows them to every user of this machine.",
          file,
          join(settings, "\n") + '\n',
          {"sysctl", "-p", file}};
}

std::string step_in_words(const SetupStep& step) {
  std::string text = fmt::format("{}\nSave this as {}:\n", step.purpose, step.file);
  for (const auto line : split(step.content, '\n')) text += fmt::format("  {}\n", line);
  return text + "and load it: sudo " + shell_words(step.load);
}

// It keeps the terminal, for sudo. What it prints goes to stderr.
Result<void> run_as_root(Strings words, std::string_view input) {
  if (geteuid() != 0) words.insert(words.begin(), {"sudo", "--"});
  const auto failure = [&](const std::string& cause) {
    return fail(Outcome::failed, fmt::format("`{}` failed: {}", shell_words(words), cause),
                "take the steps that `opkit doctor` shows as root");
  };
  const Fd memory(memfd_create("input", MFD_CLOEXEC));
  if (!memory || !write_all(memory.get(), input) || lseek(memory.get(), 0, SEEK_SET) != 0)
    return failure(error_text(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, memory.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  std::vector<char*> argv;
  for (auto& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return failure(error_text(error));
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) return failure(error_text(errno));
  }
  if (status == 0) return {};
  return failure(WIFEXITED(status) ? fmt::format("exit code {}", WEXITSTATUS(status)) : "it was interrupted");
}

}  // namespace

SetupFix namespace_fix(const std::string& program, const std::string& root) {
  const auto setting_is = [&](const char* name, std::string_view value) {
    return trim(read_file(root + "/proc/sys/" + name, kib).value_or("")) == value;
  };
  Strings advice;
  std::vector<SetupStep> steps;
  const bool is_container = exists(root + "/.dockerenv") || exists(root + "/run/.containerenv");
  if (is_container) advice.emplace_back(container_advice);
  if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    if (is_plain_in_profile(program)) {
      steps.push_back(apparmor_step(program));
    } else {
      advice.emplace_back(
          "AppArmor restricts user namespaces. Move opkit to a plain path, such as /usr/local/bin.");
    }
  }
  Strings settings;
  if (setting_is("kernel/unprivileged_userns_clone", "0"))
    settings.emplace_back("kernel.unprivileged_userns_clone=1");
  if (setting_is("user/max_user_namespaces", "0")) settings.emplace_back("user.max_user_namespaces=15000");
  if (!settings.empty()) steps.push_back(sysctl_step(settings));
  for (const auto& step : steps) advice.push_back(step_in_words(step));
  if (is_container) steps.clear();  // Those settings are its host's.
  if (!advice.empty()) return {join(advice, "\n"), std::move(steps)};
  return {
      "Run opkit outside any other sandbox or chroot, and see that the sysctl user.max_user_namespaces is "
      "not "
      "used up."};
}

SetupFix landlock_fix(const Context& caller) {
  if (!caller.variable("OPKIT_LANDLOCK_ABI").empty()) return {"unset OPKIT_LANDLOCK_ABI"};
  return {
      "Use Linux 5.13 or later, with landlock in /sys/kernel/security/lsm (the boot parameter lsm= sets that "
      "list). In a container, its seccomp profile must allow the landlock calls."};
}

Result<void> take_step(const SetupStep& step) {
  return run_as_root({"install", "-D", "-m", "644", "/dev/stdin", step.file}, step.content).and_then([&] {
    return run_as_root(step.load, "");
  });
}

}  // namespace opkit
