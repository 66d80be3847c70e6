#include "sandbox/keeper/keeper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <list>

#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "sandbox/keeper/protocol.hpp"
#include "sandbox/os/descriptors.hpp"
#include "sandbox/os/messages.hpp"
#include "sandbox/os/processes.hpp"
#include "sandbox/os/this_program.hpp"
#include "sandbox/policy/scan.hpp"
#include "sandbox/process/shared.hpp"
#include "sandbox/proxy/own_loopback.hpp"

namespace opkit::keeper {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_kept_views = 4;
constexpr std::chrono::minutes usual_idle_time{5};
constexpr std::chrono::seconds time_to_stop{3};

// What the starter hands over, in this order.
enum Setting : std::uint8_t { workspace, state, workspace_state, level, idle_ms, settings };

std::atomic<bool> is_opkit_itself = false;

const PollableFlag& told_to_stop() {
  static const PollableFlag flag;
  return flag;
}

struct Connection {
  Fd socket;
  bool saw_these_mounts = true;
  std::string call_id;  // Set while its command runs.
  Membership membership;
};

class Keeper {
 public:
  Keeper(Context context, const Fd& roll, Fd listener, bool with_namespaces, Duration idle_time)
      : context_(std::move(context)),
        roll_(roll),
        listener_(std::move(listener)),
        namespaces_(with_namespaces),
        idle_time_(idle_time) {}

  void serve() {
    while (wait_for_one_round()) {
    }
  }

 private:
  enum Watched : std::uint8_t { newcomers, stopping, first_process, mounts, connections };

  // False once it is time to leave.
  bool wait_for_one_round() {
    std::vector<pollfd> watched{{listener_.get(), POLLIN, 0},
                                {listener_ ? told_to_stop().fd() : -1, POLLIN, 0},
                                {namespaces_.first_process().get(), POLLIN, 0},
                                {mounts_.get(), POLLPRI, 0}};
    for (const auto& connection : connections_) watched.push_back({connection.socket.get(), POLLIN, 0});
    const int ready = poll(watched.data(), watched.size(), look_round_ms());
    if (ready < 0 && errno == EINTR) return true;
    if (ready < 0 || watched[first_process].revents != 0) return false;
    if (ready == 0) return goes_on_waiting();
    last_event_ = Clock::now();
    if (watched[mounts].revents != 0) forget_views();
    auto event = watched.begin() + connections;
    connections_.remove_if(
        [&](Connection& connection) { return event++->revents != 0 && !answer(connection); });
    if (watched[newcomers].revents != 0) admit();
    if (watched[stopping].revents != 0) begin_to_stop();
    return listener_ || !connections_.empty();
  }

  [[nodiscard]] int look_round_ms() const {
    return static_cast<int>(std::min<Duration>(idle_time_, 1s).count());
  }

  // Once the state folder has been removed, no one could find or stop the sandbox's processes.
  bool goes_on_waiting() {
    const auto quiet = Clock::now() - last_event_;
    if (!listener_) return quiet < time_to_stop;
    if (FileStatus status{}; fstat(roll_.get(), &status) == 0 && status.st_nlink == 0) begin_to_stop();
    return !connections_.empty() || (listener_ && quiet < idle_time_);
  }

  void forget_views() {
    views_.clear();
    for (auto& connection : connections_) connection.saw_these_mounts = false;
  }

  void begin_to_stop() {
    listener_.reset();
    last_event_ = Clock::now();
    for (const auto& connection : connections_) send_message(connection.socket, {stop});
  }

  void admit() {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) return;
    // A change of the mounts that came before this connection must not pass unseen.
    if (pollfd changed{mounts_.get(), POLLPRI, 0}; !mounts_ || poll(&changed, 1, 0) != 0) forget_views();
    Strings words{welcome, mount_scope_};
    std::vector<int> lent;
    if (namespaces_.first_process()) lent.push_back(namespaces_.first_process().get());
    for (const auto& view : views_) {
      words.push_back(view.signature);
      lent.push_back(view.mounts.get());
    }
    words.push_back(loopback_.name);
    if (send_message(socket, words, lent)) connections_.push_back({std::move(socket)});
  }

  // False once the call has gone.
  bool answer(Connection& connection) {
    auto message = receive_message(connection.socket, 0);
    if (!message) {
      if (!connection.call_id.empty()) end_processes_of(connection.membership);
      return false;
    }
    const std::string& verb = message->words.at(0);
    if (verb == scan) answer_scan(connection, message->words);
    if (verb == started) note_start(connection, *message);
    if (verb == list) list_calls(connection);
    if (verb == ended) connection.call_id.clear();
    return true;
  }

  void answer_scan(const Connection& connection, const Strings& words) const {
    constexpr std::ptrdiff_t first_pattern = 4;
    const ScannedTree tree{words.at(1), parse_number<int>(words.at(2)).value_or(0)};
    auto paths = watched_answers(context_, tree, {words.at(3), {words.begin() + first_pattern, words.end()}});
    if (paths) paths->insert(paths->begin(), found);
    if (!paths || !send_message(connection.socket, *paths)) send_message(connection.socket, {unwatched});
  }

  void note_start(Connection& connection, Message& message) {
    connection.call_id = message.words.at(1);
    connection.membership.supervisor = parse_number<pid_t>(message.words.at(2)).value_or(0);
    if (!message.descriptors.empty()) connection.membership.mark = std::move(message.descriptors[0]);
    if (message.descriptors.size() < 2 || !connection.saw_these_mounts) return;
    const std::string& signature = message.words.at(3);
    views_.remove_if([&](const KeptView& view) { return view.signature == signature; });
    views_.push_front({signature, std::move(message.descriptors[1])});
    if (views_.size() > most_kept_views) views_.pop_back();
  }

  void list_calls(const Connection& asking) const {
    for (const auto& [socket, saw_these_mounts, call_id, membership] : connections_) {
      if (call_id.empty()) continue;
      if (!send_message(asking.socket, {started, call_id, std::to_string(membership.supervisor)},
                        membership.mark ? std::vector{membership.mark.get()} : std::vector<int>()))
        return;
    }
    send_message(asking.socket, {ended});
  }

  const Context context_;
  const Fd& roll_;
  Fd listener_;
  const Fd mounts_ = watch_mounts();
  const std::string mount_scope_ = mount_scope();
  const SharedNamespaces namespaces_;
  const OwnLoopback::Claim loopback_ = OwnLoopback::claim();
  const Duration idle_time_;
  Clock::time_point last_event_ = Clock::now();
  std::list<KeptView> views_;
  std::list<Connection> connections_;
};

Result<Duration> idle_time_of(const Context& context) {
  constexpr std::chrono::hours longest{24};
  const std::string text = context.variable("OPKIT_SANDBOX_IDLE");
  const auto time = text.empty() ? Duration(usual_idle_time) : parse_duration(text);
  if (time) return std::min<Duration>(*time, longest);
  return fail(Outcome::bad_config, "OPKIT_SANDBOX_IDLE: " + time.error().message, time.error().hint);
}

void keep(const Strings& given) {
  const Context context{.start = given[workspace],
                        .workspace = given[workspace],
                        .state = given[state],
                        .workspace_state = given[workspace_state]};
  set_process_name("opkit");
  std::ignore = told_to_stop();
  std::ignore = std::signal(SIGTERM, [](int /*signal*/) { told_to_stop().set(); });
  const Fd roll = Fd::open(roll_path(context), O_RDWR | O_CREAT);
  const struct flock living{.l_type = F_RDLCK};
  if (fcntl(roll.get(), F_SETLK, &living) != 0) return;
  Keeper(context, roll, Fd(first_passed_fd), given[level] == "full",
         Duration(parse_number<int>(given[idle_ms]).value_or(0)))
      .serve();
}

}  // namespace

void allow_starting() { is_opkit_itself = true; }

bool can_start() { return is_opkit_itself; }

// The starter makes the socket, so that racing starts need take turns only for that.
Result<void> start(const Context& context, SandboxLevel most) {
  const auto idle_time = idle_time_of(context);
  if (!idle_time) return fail(idle_time.error());
  const std::string path = socket_path(context, most);
  const std::string folder(parent_of(path));
  if (auto made = make_folders(folder); !made) return made;
  const Fd turn = Fd::open(folder, O_RDONLY | O_DIRECTORY);
  const bool has_turn = flock(turn.get(), LOCK_EX) == 0;
  if (has_turn && connect_for_messages(path)) return {};
  const Fd listener = has_turn ? listen_for_messages(path) : Fd();
  if (!listener)
    return fail(Outcome::unavailable, "cannot make a socket in " + folder + ": " + error_text(errno));
  const Strings given{context.workspace, context.state, context.workspace_state,
                      most == SandboxLevel::full ? "full" : "basic", std::to_string(idle_time->count())};
  return run_this_program("/", {std::string(program_word)}, join(given, std::string(1, '\0')),
                          {listener.get()}, Inherited::nothing);
}

void run() {
  const std::string input =
      fcntl(first_passed_fd, F_GETFD) < 0 ? "" : read_all(STDIN_FILENO, mib, "").value_or("");
  const auto words = split(input, '\0');
  const pid_t keeper = words.size() == settings ? fork() : -1;
  if (keeper == 0) keep({words.begin(), words.end()});
  _exit(keeper < 0 ? traits(Outcome::invalid).exit_code : 0);
}

}  // namespace opkit::keeper
