#include "features/shell/inner_link.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/units.hpp"
#include "sandbox/os/messages.hpp"
#include "sandbox/os/processes.hpp"
#include "sandbox/os/this_program.hpp"
#include "sandbox/policy/named_descriptors.hpp"

// The client's first message holds a pipe and its descriptors, with their numbers as the words. The command
// follows through that pipe, as it may be longer than a message. Each later message is one byte: a signal.
namespace opkit::shell {
namespace {

constexpr std::array relayed_signals{SIGINT, SIGTERM, SIGHUP};
constexpr int highest_client_descriptor = 511;

using RelayAction = struct sigaction;

std::string packed_words(const Strings& words) {
  std::string bytes;
  for (const auto& word : words) bytes.append(word).push_back('\0');
  return bytes;
}

Result<Strings> read_packed_words(int fd, std::size_t least) {
  const auto bytes = read_all(fd, 16 * mib, "the command");
  if (!bytes) return fail(bytes.error());
  Strings words;
  for (std::string_view rest = *bytes; !rest.empty();) words.emplace_back(take_until(rest, '\0'));
  if (words.size() < least) return fail(Outcome::invalid, "the command is incomplete");
  return words;
}

Fd start_attendant(const Context& context, const std::string& call_id) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
  Fd inside(ends[0]);
  const Fd outside(ends[1]);
  const std::string setting = packed_words({context.workspace, context.state, call_id});
  if (!run_this_program(context.workspace, {std::string(attendant_word)}, setting, {outside.get()}))
    return {};
  return inside;
}

// `opkit` is made last, so it shows that the folder is whole.
Result<void> make_links(const Door& door, const Strings& names) {
  if (link_status_of(join_path(door.folder, names.back()))) return {};
  if (auto made = make_folders(door.folder); !made) return made;
  for (const auto& name : names) {
    const std::string link = join_path(door.folder, name);
    if (symlink(door.program.c_str(), link.c_str()) != 0 && errno != EEXIST)
      return fail(Outcome::unavailable, fmt::format("cannot make {}: {}", link, error_text(errno)));
  }
  return {};
}

Result<Door> make_door(const Context& context, Result<std::string> program, Strings names) {
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  if (!program) return fail(program.error());
  names.emplace_back("opkit");
  const std::string kind = digest(*program + '\0' + packed_words(names)).substr(0, 12);
  Door door{.program = std::move(*program),
            .folder = fmt::format("{}/commands/{}", context.workspace_state, kind),
            .connect = std::bind_front(start_attendant, std::cref(context))};
  if (contains(door.folder, ":"))
    return fail(Outcome::unavailable, "the state folder has a colon in its path, and so cannot be on PATH");
  return make_links(door, names).map([&] { return std::move(door); });
}

tl::unexpected<Error> out_of_reach(std::string_view why) {
  return fail(Outcome::unavailable, fmt::format("cannot reach the opkit outside this shell: {}", why),
              "ask the user to run this command, and `opkit doctor`, in a terminal of their own");
}

void on_signal(int number, void (*handler)(int)) {
  RelayAction action{};
  action.sa_handler = handler;
  sigaction(number, &action, nullptr);
}

std::atomic<int>& door_for_signals() {
  static constinit std::atomic<int> fd = -1;
  return fd;
}

void relay_signal(int number) {
  const int saved_errno = errno;
  const auto byte = static_cast<char>(number);
  send(door_for_signals(), &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  errno = saved_errno;
}

void relay_signals_to(const Fd& door) {
  door_for_signals() = door.get();
  for (const int number : relayed_signals) {
    RelayAction inherited{};
    sigaction(number, nullptr, &inherited);
    if (number != SIGHUP || inherited.sa_handler != SIG_IGN) on_signal(number, relay_signal);  // Else nohup.
  }
}

int end_like(int status) {
  constexpr int by_signal = 128;
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  on_signal(WTERMSIG(status), SIG_DFL);
  std::ignore = raise(WTERMSIG(status));
  return by_signal + WTERMSIG(status);
}

// A mere handle on a file, which `poll` refuses, shows no right to read it.
bool is_open_for_use(const Fd& file) {
  pollfd asked{file.get(), 0, 0};
  return poll(&asked, 1, 0) >= 0 && (asked.revents & POLLNVAL) == 0;
}

// Gives the pipe that brings the command.
Result<Fd> take_descriptors(Message greeting) {
  const auto refused = fail(Outcome::invalid, "a descriptor of the command cannot be used");
  if (greeting.descriptors.size() != greeting.words.size() + 1) return refused;
  // Out of the way first, as one may lie in another's place.
  for (Fd& file : greeting.descriptors)
    file.reset(fcntl(file.get(), F_DUPFD_CLOEXEC, highest_client_descriptor + 1));
  for (std::size_t at = 0; at < greeting.words.size(); ++at) {
    const int place = parse_number<int>(greeting.words[at]).value_or(-1);
    const Fd& file = greeting.descriptors[at];
    if (place > highest_client_descriptor || !is_open_for_use(file) || dup2(file.get(), place) < 0)
      return refused;
  }
  return std::move(greeting.descriptors.back());
}

// A client that has gone cancels its command.
[[noreturn]] void watch_worker(const Fd& client, pid_t worker, const sigset_t& unblocked) {
  int status = 0;
  for (pollfd watched{client.get(), POLLIN, 0}; waitpid(worker, &status, WNOHANG) == 0;) {
    if (ppoll(&watched, 1, nullptr, &unblocked) <= 0) continue;
    char number = 0;
    if (recv(client.get(), &number, 1, 0) <= 0) {
      watched.fd = -1;
      number = SIGTERM;
    }
    if (std::ranges::count(relayed_signals, number) > 0) kill(worker, number);
  }
  send_message(client, {std::to_string(status)});
  // Closing with a signal unread would reset the connection before the client has read the answer.
  while (receive_message(client, 1000)) {
  }
  _exit(0);
}

// Gives the client's first message.
Message fork_worker() {
  constexpr int patience_ms = 60'000;
  const Fd client(first_passed_fd);
  if (const pid_t attendant = fork(); attendant != 0) _exit(attendant > 0 ? 0 : 1);
  set_process_name("opkit");
  auto greeting = receive_message(client, patience_ms);
  if (!greeting) _exit(0);
  sigset_t before{};
  sigset_t endings{};
  sigemptyset(&endings);
  sigaddset(&endings, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &endings, &before);
  on_signal(SIGCHLD, [](int /*number*/) {});
  for (const int number : relayed_signals) on_signal(number, SIG_DFL);
  const pid_t worker = fork();
  if (worker < 0) _exit(1);
  if (worker > 0) {
    greeting.reset();
    watch_worker(client, worker, before);
  }
  on_signal(SIGCHLD, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return std::move(*greeting);
}

}  // namespace

std::unique_ptr<Door> add_door(ShellCall& call, Strings names) {
  auto program = this_program_path();
  call.op.env[client_variable] = program.value_or("");
  auto made = make_door(call.context, std::move(program), std::move(names));
  if (!made) {
    call.finishers.emplace_back(
        [note = "opkit does not work inside this shell: " + made.error().message](CallResult& result) {
          if (!result.ok()) result.notes.push_back(note);
        });
    return nullptr;
  }
  auto door = std::make_unique<Door>(std::move(*made));
  call.options.door = door.get();
  return door;
}

std::optional<Result<Fd>> find_door() {
  if (Fd door = Fd::open(door_path, O_RDWR)) return Result<Fd>(std::move(door));
  if (errno == ECONNREFUSED) return out_of_reach("it could not start a second process");
  const char* client = getenv(client_variable);  // NOLINT(concurrency-mt-unsafe): there is no thread yet.
  if (client == nullptr || this_program_path().value_or(client) != client) return std::nullopt;
  return out_of_reach("the sandbox has no broker, or opkit was replaced after the shell had started");
}

Result<int> send_command(const Fd& door, const InnerCommand& command) {
  std::vector<int> descriptors{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  std::ranges::copy(named_descriptors(command.arguments).passable, std::back_inserter(descriptors));
  if (descriptors.size() >= most_message_descriptors || descriptors.back() > highest_client_descriptor) {
    return fail(Outcome::invalid, "inside the shell, opkit takes at most 4 descriptors such as /dev/fd/63",
                "use files");
  }
  Strings numbers;
  for (const int fd : descriptors) numbers.push_back(std::to_string(fd));
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return out_of_reach(error_text(errno));
  Fd reader(ends[0]);
  Fd writer(ends[1]);
  descriptors.push_back(reader.get());
  if (!send_message(door, numbers, descriptors)) return out_of_reach(error_text(errno));
  reader.reset();
  // Where this fails, the worker has ended, and the answer says how.
  write_all(writer.get(), packed_words({command.name, command.folder}) + packed_words(command.arguments));
  relay_signals_to(door);
  writer.reset();
  const auto answer = receive_message(door, -1);
  const auto status = answer ? parse_number<int>(answer->words.front()) : std::nullopt;
  if (!status) return out_of_reach("it ended without an answer");
  return end_like(*status);
}

Result<Visit> attend() {
  FileStatus given{};
  if (fstat(first_passed_fd, &given) != 0 || !S_ISSOCK(given.st_mode))
    return fail(Outcome::invalid, "this command is opkit's own");
  const auto setting = read_packed_words(STDIN_FILENO, 3);
  if (!setting) return fail(setting.error());
  // A relative one would count from the client's folder.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is no thread yet.
  if (getenv("OPKIT_STATE_DIR") != nullptr) setenv("OPKIT_STATE_DIR", (*setting)[1].c_str(), 1);
  return take_descriptors(fork_worker())
      .and_then([](const Fd& pipe) { return read_packed_words(pipe.get(), 2); })
      .map([&](const Strings& words) {
        return Visit{(*setting)[0], (*setting)[2], {words[0], words[1], {words.begin() + 2, words.end()}}};
      });
}

}  // namespace opkit::shell
