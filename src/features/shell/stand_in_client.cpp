#include "features/shell/stand_in_client.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/units.hpp"
#include "features/shell/inner_link.hpp"
#include "features/shell/stand_ins.hpp"
#include "sandbox/os/this_program.hpp"
#include "sandbox/policy/environment.hpp"

namespace opkit::shell {
namespace {

constexpr int refused_code = 125;
constexpr int cannot_run_code = 126;
constexpr int not_found_code = 127;
constexpr int by_signal = 128;

// NOLINTNEXTLINE(concurrency-mt-unsafe): the client has no threads.
std::string_view clients_variable(const char* name) { return getenv(name) != nullptr ? getenv(name) : ""; }

void tell(std::string_view line) { write_all(STDERR_FILENO, printable(line) + '\n'); }

// Other links may lead to it, as `ln -s "$(command -v git)" bin/` makes.
std::optional<std::string> link_in_door_folder(std::string path) {
  constexpr int most_links = 40;
  for (int followed = 0; followed < most_links && name_of(path) != "opkit"; ++followed) {
    std::error_code is_no_link;
    const std::string target = std::filesystem::read_symlink(path, is_no_link).string();
    if (is_no_link) break;
    if (!path.starts_with('/')) path = join_path(real_path(".").value_or("/"), path);
    if (name_of(parent_of(parent_of(path))) == "commands") return path;
    path = join_path(parent_of(path), target);
  }
  return std::nullopt;
}

// At the basic level a link in /tmp is started by its target's path, and then only argv[0] tells.
std::optional<std::string> link_that_started(const std::string& first_word) {
  const std::string started = path_as_started();
  auto link = link_in_door_folder(started);
  if (link || name_of(first_word) == name_of(started)) return link;
  return link_in_door_folder(find_program(first_word, ".", clients_variable("PATH")).value_or(""));
}

struct TypedCommand {
  Strings words;             // From the program on, less git's own options.
  std::string folder = ".";  // After git's -C.
  std::string obstacle;      // An option or a variable that the op would not obey.
};

TypedCommand read_typed(const std::string& program, char** argv) {
  TypedCommand typed{{program}};
  char** word = argv + 1;
  for (; program == "git" && *word != nullptr && **word == '-'; ++word) {
    const std::string option = *word;
    const bool has_value = word[1] != nullptr && is_one_of(option, {"-C", "-c", "--git-dir", "--work-tree",
                                                                    "--namespace", "--config-env"});
    if (has_value) ++word;
    if (has_value && option == "-C") {
      typed.folder = join_path(typed.folder, *word);
    } else if (!is_one_of(option, {"-P", "--no-pager", "--no-optional-locks"})) {
      typed.obstacle = option.substr(0, option.find('='));
    }
  }
  for (; *word != nullptr; ++word) typed.words.emplace_back(*word);
  constexpr auto redirections =
      std::to_array<std::pair<std::string_view, const char*>>({{"git", "GIT_DIR"},
                                                               {"git", "GIT_WORK_TREE"},
                                                               {"git", "GIT_NAMESPACE"},
                                                               {"gh", "GH_REPO"},
                                                               {"gh", "GH_HOST"}});
  for (const auto& [reader, name] : redirections) {
    if (program == reader && !is_one_of(clients_variable(name), {"", "github.com"})) typed.obstacle = name;
  }
  return typed;
}

// Returns only where it cannot.
int become_real_program(const std::string& program, char** argv) {
  const auto self = status_of(path_as_started());
  const std::string folders = fmt::format("{}:/usr/local/bin:/usr/bin:/bin", clients_variable("PATH"));
  for (const auto folder : split(folders, ':')) {
    std::string path = join_path(folder, program);
    const auto status = status_of(path);
    if (!status || !S_ISREG(status->st_mode) || access(path.c_str(), X_OK) != 0) continue;
    if (self && status->st_ino == self->st_ino && status->st_dev == self->st_dev) continue;
    argv[0] = path.data();  // A program that looks for its own file by PATH would find the link.
    execv(path.c_str(), argv);
    tell(fmt::format("{}: {}", path, error_text(errno)));
    return cannot_run_code;
  }
  tell(program + ": command not found");
  return not_found_code;
}

int exit_code_of(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return refused_code;
  }
  return WIFSIGNALED(status) ? by_signal + WTERMSIG(status) : WEXITSTATUS(status);
}

std::atomic<pid_t>& real_programs_id() {
  static constinit std::atomic<pid_t> id = 0;
  return id;
}

int run_real_program(const std::string& program, char** argv, const std::string& remark) {
  const pid_t child = remark.empty() ? 0 : fork();
  if (child <= 0) return become_real_program(program, argv);
  real_programs_id() = child;
  for (const int number : {SIGINT, SIGTERM, SIGHUP})
    std::ignore = signal(number, [](int received) { kill(real_programs_id(), received); });
  const int code = exit_code_of(child);
  std::ignore = signal(SIGPIPE, SIG_IGN);
  if (code != 0 && code <= by_signal)
    tell(fmt::format("opkit: {} ran with only the shell's rights: {}", program, remark));
  return code;
}

Result<int> send_through_door(const InnerCommand& command) {
  const auto door = find_door();
  if (!door) return fail(Outcome::unavailable, "opkit cannot be reached from here");
  return door->and_then([&](const Fd& opened) { return send_command(opened, command); });
}

// Nothing where the op stands in. A process of its own asks, since sending takes over the signals.
std::optional<std::string> ask_for_remark(const InnerCommand& question) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return error_text(errno);
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  const pid_t asker = fork();
  if (asker < 0) return error_text(errno);
  if (asker == 0) {
    dup2(writer.get(), STDOUT_FILENO);
    const auto code = send_through_door(question);
    if (!code) write_all(STDOUT_FILENO, code.error().message);
    _exit(code.value_or(real_program_runs));
  }
  writer.reset();
  std::string remark = read_all(reader.get(), mib, "the answer").value_or("");
  return exit_code_of(asker) == op_stands_in ? std::nullopt : std::optional(std::move(remark));
}

}  // namespace

std::optional<int> run_as_stand_in(char** argv) {
  const auto link = *argv != nullptr ? link_that_started(*argv) : std::nullopt;
  if (!link) return std::nullopt;
  const std::string program(name_of(*link));
  Strings commands;
  for (const auto& entry : readable_entries(std::string(parent_of(*link)))) {
    if (entry.name.starts_with(command_mark)) commands.push_back(entry.name.substr(1));
  }
  const TypedCommand typed = read_typed(program, argv);
  const auto folder = spelled_length(commands, typed.words) > 0 ? real_path(typed.folder) : std::nullopt;
  if (!folder) return become_real_program(program, argv);
  const auto remark = ask_for_remark({std::string(stand_in_question), *folder, typed.words});
  if (remark) return run_real_program(program, argv, *remark);
  if (!typed.obstacle.empty())
    return run_real_program(program, argv, "an op stands for it only without " + typed.obstacle);
  const auto code = send_through_door({std::string(stand_in_call), *folder, typed.words});
  if (!code) tell("opkit: unavailable: " + code.error().message);
  return code.value_or(refused_code);
}

}  // namespace opkit::shell
