#include "sandbox/linux/sandbox.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/landlock.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <span>

#include "sandbox/linux/bare/handover.hpp"
#include "sandbox/linux/landlock_rights.hpp"
#include "sandbox/process/script_line.hpp"
#include "seccomp_filters.hpp"

namespace opkit {
namespace {

using bare::Order;
using bare::Stage;

std::vector<bare::Filter> filters_for(SandboxLevel level, const Isolation& isolation, int abi) {
  std::vector<bare::Filter> chosen;
  const auto add = [&](const auto& filter) { chosen.push_back(filter_of(filter)); };
  if (!isolation.brokered) add(filters::always);  // The broker's filter includes it.
  if (level == SandboxLevel::full) return chosen;
  if (isolation.brokered) {
    if (isolation.network != Network::host) add(filters::no_detours);
    return chosen;
  }
  add(filters::no_host_ipc);
  if (isolation.network != Network::host) add(filters::no_network);
  if (abi < landlock::abi_with_sockets) add(filters::no_named_sockets);
  return chosen;
}

// Never a terminal, and never a folder, which would be a way out of the view.
int passable_stdin() {
  FileStatus status{};
  if (fstat(STDIN_FILENO, &status) != 0) return -1;
  return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || S_ISREG(status.st_mode) ? STDIN_FILENO : -1;
}

// As Landlock lets /dev/stdin and /dev/fd/N be opened.
std::vector<std::pair<dev_t, ino_t>> files_given_to_read(const bare::Blueprint& plan) {
  std::vector<int> given(plan.passed.items, plan.passed.items + plan.passed.count);
  if (plan.input == STDIN_FILENO) given.push_back(STDIN_FILENO);
  std::vector<std::pair<dev_t, ino_t>> files;
  for (const int fd : given) {
    FileStatus status{};
    if (fstat(fd, &status) == 0 && !S_ISDIR(status.st_mode) &&
        (fcntl(fd, F_GETFL) & (O_WRONLY | O_PATH)) == 0)
      files.emplace_back(status.st_dev, status.st_ino);
  }
  return files;
}

Error setup_error(const bare::Failure& failure) {
  const std::string cause = error_text(failure.error);
  switch (failure.stage) {
    case Stage::view:
      return {Outcome::unavailable, fmt::format("cannot put {} into the sandbox: {}", failure.subject, cause),
              "if it changed just now, try again"};
    case Stage::overlay:
      return {Outcome::unavailable,
              fmt::format("cannot make a copy-on-write view of {}: {}", failure.subject, cause),
              "a preview needs a folder with no other mount inside, and a state folder on a local disk"};
    case Stage::folder:
      return {Outcome::unavailable, fmt::format("cannot enter {}: {}", failure.subject, cause), {}};
    case Stage::none: return {Outcome::unavailable, "the sandbox was killed while it was being made", {}};
    default: return {Outcome::unavailable, fmt::format("{} failed: {}", failure.subject, cause), doctor_hint};
  }
}

bool is_peer_gone(int result) { return result == -EPIPE || result == -ECONNRESET; }

// Gives the far end, or -1.
int make_channel(Fd& near, std::vector<Fd>& far_ends, bool two_way) {
  std::array<int, 2> ends{};
  const int made = two_way ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                           : pipe2(ends.data(), O_CLOEXEC);
  if (made != 0) return -1;
  near.reset(ends[0]);
  return far_ends.emplace_back(ends[1]).get();
}

void describe_leftovers(const bare::Leftovers& leftovers, ChildEnding& ending) {
  ending.leftovers = leftovers.count;
  for (const auto& named :
       std::span(leftovers.named).first(std::min(leftovers.count, leftovers.most_named))) {
    const auto words =
        split({static_cast<const char*>(named.words), static_cast<std::size_t>(named.size)}, '\0');
    // A word that is cut short could hide a secret from masking.
    const bool is_cut = named.size == sizeof named.words;
    ending.named_leftovers.emplace_back(words.begin(), words.end() - (is_cut && !words.empty() ? 1 : 0));
  }
}

}  // namespace

Sandbox::Sandbox(const Isolation& wanted, SandboxLevel wanted_level, const Joining* joining)
    : isolation(wanted),
      level(wanted_level),
      abi_(landlock_abi(wanted)),
      joining_(joining),
      spawned_(spawn()) {}

Sandbox::~Sandbox() {
  if (report_due_) order(Order::kill);
  while (wait().lives_on) {
  }
}

Result<void> Sandbox::build_view(const Launch& launch) {
  return spawned_.and_then([&] { return lay_out(launch); }).map([&] { order(Order::view); });
}

Result<void> Sandbox::start(const Launch& launch) {
  if (!spawned_) return spawned_;
  if (auto laid_out = is_laid_out_ ? Result<void>() : lay_out(launch); !laid_out) return laid_out;
  describe_command(launch);
  if (plan_.namespaces && !plan_.joins && !std::exchange(prepared_, true)) order(Order::prepare);
  if (!plan_.has_kept_view) supervisor.lend_this_processor();
  bare::raise_flag(plan_.command.described);
  if (plan_.has_kept_view) bare::raise_flag(plan_.view_ready);
  order(Order::start);
  await_exec();
  supervisor.free_of_processors();
  if (plan_.command.executed_ms != 0) return {};
  wait();
  if (!fault_.empty())
    return fail(Outcome::unavailable, fault_, "a sandbox around opkit may forbid that system call");
  return fail(setup_error(plan_.failure));
}

void Sandbox::order(Order order) {
  if (!control) return;
  // Not `send`, which some agent hosts forbid.
  int sent = 0;
  while ((sent = bare::send_with(control.get(), static_cast<char>(order), {})) == -EINTR) {
  }
  // A supervisor that has gone needs no order, and has left its own reason.
  if (sent < 0 && !is_peer_gone(sent)) abandon("writing to the sandbox (sendmsg)", -sent);
}

// Closing the socket is the one order that cannot fail. The supervisor then ends everything, and exits.
void Sandbox::abandon(std::string_view step, int error) {
  fault_ = fmt::format("{} failed: {}", step, error_text(error));
  report_due_ = false;
  {
    const std::scoped_lock lock(closing_);
    control.reset();
  }
  supervisor.await_exit();
}

ChildEnding Sandbox::wait() {
  if (std::exchange(report_due_, false)) {
    char done = 0;
    bare::Descriptors none{};
    int count = 0;
    while ((count = bare::receive_with(control.get(), done, none)) == -EINTR) {
    }
    reported_ = count == 1;
    report_due_ = reported_ && done == static_cast<char>(bare::News::lives_on);
    if (count < 0 && !is_peer_gone(count)) abandon("reading from the sandbox (recvmsg)", -count);
  }
  const int status = plan_.command.wait_status;
  ChildEnding ending{.timed_out = plan_.command.timed_out, .lives_on = report_due_};
  describe_leftovers(plan_.command.leftovers, ending);
  if (plan_.failure.stage == Stage::exec) {
    ending.start_error = plan_.failure.error;
  } else if (!fault_.empty() || plan_.failure.stage == Stage::supervisor) {
    ending.fault = fault_.empty() ? setup_error(plan_.failure).message : fault_;
  } else if (!reported_ || WIFSIGNALED(status)) {
    ending.signal = reported_ ? WTERMSIG(status) : SIGKILL;
  } else {
    ending.exit_code = WEXITSTATUS(status);
  }
  return ending;
}

BrokerLink Sandbox::take_broker_link() {
  return {std::move(broker_listener_),
          layout_.scratch_folders,
          layout_.paths,
          layout_.serves_reads,
          layout_.paths ? files_given_to_read(plan_) : decltype(BrokerLink::given_files)(),
          abi_ >= landlock::abi_with_truncate,
          plan_.capabilities,
          layout_.home,
          [this](const std::string& path) { return use_by_others(path); }};
}

UseByOthers Sandbox::use_by_others(const std::string& path) const {
  const auto lasting = own_folders_ ? layout_.lasting_path(path) : std::nullopt;
  if (!lasting) return UseByOthers::none;
  const bool is_in_stand_in = own_folders_->stands_in_for_another(*lasting) ||
                              own_folders_->stands_in_for_another(lasting->substr(0, lasting->rfind('/')));
  if (is_in_stand_in) return UseByOthers::stand_in;
  return own_folders_->is_needed_by_another(*lasting) ? UseByOthers::needed : UseByOthers::none;
}

bool Sandbox::show(const std::string& path) {
  constexpr int most_waits = 50;
  constexpr timespec one_wait{0, 100'000'000};
  if (!plan_.shows_later) return false;
  if (auto lasting = layout_.lasting_path(path); lasting && own_folders_) {
    const auto status = link_status_of(path);
    const Furniture mount_point{
        status && S_ISDIR(status->st_mode) ? bare::NodeKind::folder : bare::NodeKind::file,
        std::move(*lasting), "", true};
    if (!status) own_folders_->remove(mount_point);
    if (status && !own_folders_->place(mount_point)) return false;
  }
  path_to_show_ = path;
  plan_.path_to_show = path_to_show_.c_str();
  const std::atomic_ref result(plan_.show_result);
  result = 0;
  if (const std::scoped_lock lock(closing_);
      bare::send_with(control.get(), static_cast<char>(Order::show), {}) != 1)
    return false;
  for (int waits = 0; result == 0 && waits < most_waits; ++waits)
    bare::sys(SYS_futex, &plan_.show_result, FUTEX_WAIT_PRIVATE, 0, &one_wait);
  return result == 1;
}

bool Sandbox::has_stale_view() const {
  return (plan_.has_kept_view || (plan_.made_ahead && !view_signature_.empty())) &&
         plan_.failure.stage == Stage::view;
}

Fd Sandbox::open_namespace(std::string_view name) const {
  return Fd::open(fmt::format("/proc/{}/ns/{}", supervisor.pid(), name), O_RDONLY);
}

bool Sandbox::is_sound() const {
  std::array<pollfd, 2> trouble{{{host_mounts_.get(), POLLPRI, 0}, {control.get(), POLLIN, 0}}};
  return (host_mounts_ || !isolation.in_server) && poll(trouble.data(), trouble.size(), 0) == 0;
}

bool Sandbox::machine_refused() const { return !spawned_ || plan_.failure.stage == Stage::namespaces; }

Result<void> Sandbox::spawn() {
  plan_.confined = level != SandboxLevel::none;
  plan_.namespaces = level == SandboxLevel::full;
  if (plan_.confined && abi_ == 0) {
    return fail(Outcome::unavailable, "this kernel has no Landlock, so commands cannot be confined",
                doctor_hint);
  }
  if (level == SandboxLevel::basic && isolation.network == Network::proxy && !isolation.brokered) {
    return fail(Outcome::unavailable, "a host list needs the broker or the full sandbox", doctor_hint);
  }
  plan_.proxy_port = isolation.network == Network::proxy && !isolation.brokered ? proxy_port : 0;
  if (joining_ != nullptr) {
    plan_.joins = true;
    plan_.joins_network = isolation.network != Network::host && plan_.proxy_port == 0;
    lent_ = {joining_->first_process.get()};
    for (const auto& view : joining_->views) lent_.push_back(view.mounts.get());
    plan_.lent = list_of(lent_);
  }
  plan_.own_network = plan_.namespaces && !plan_.joins_network && isolation.network != Network::host;
  plan_.made_ahead = plan_.namespaces && !plan_.joins && isolation.is_kept_ready();
  if (plan_.made_ahead) host_mounts_ = watch_mounts();
  plan_.input = isolation.pass_stdin ? passable_stdin() : -1;
  plan_.passed = {isolation.passed.data(), isolation.passed.size()};
  filters_ = filters_for(level, isolation, abi_);
  plan_.filters = list_of(filters_);
  if (plan_.confined && isolation.brokered) plan_.broker_filter = filter_of(filters::brokered);
  if (isolation.brokered && level == SandboxLevel::full && isolation.network != Network::host)
    plan_.broker_filter = filter_of(filters::brokered_with_network);
  plan_.hands_over_last = !plan_.namespaces || isolation.traps_lookups;
  plan_.waits_killably = abi_ >= landlock::abi_with_refer;  // Both came with Linux 5.19.
  // Where no read-only mount stops a truncation, the filter or the broker must see each open's flags.
  if (plan_.confined && abi_ < landlock::abi_with_truncate &&
      (isolation.brokered || level == SandboxLevel::basic))
    plan_.last_filter =
        isolation.brokered ? filter_of(filters::no_openat2) : filter_of(filters::no_truncation);
  plan_.common_nodes = {common_nodes.data(), common_nodes.size()};

  std::vector<Fd> far_ends;
  const bool connected = make_streams(far_ends) && rewire(far_ends);
  plan_.control = connected ? make_channel(control, far_ends, true) : -1;
  if (plan_.control < 0)
    return fail(Outcome::unavailable, "cannot make the command's streams: " + error_text(errno));
  auto spawned = supervisor.spawn();
  report_due_ = true;
  prepared_ = plan_.namespaces && !plan_.joins && !isolation.overlays;
  if (spawned && prepared_) order(Order::prepare);
  return spawned;
}

bool Sandbox::make_streams(std::vector<Fd>& far_ends) {
  plan_.out = make_channel(outputs[0], far_ends, false);
  plan_.err = make_channel(outputs[1], far_ends, false);
  plan_.gate = make_channel(gate_, far_ends, true);
  return plan_.out >= 0 && plan_.err >= 0 && plan_.gate >= 0;
}

bool Sandbox::rewire(std::vector<Fd>& far_ends) {
  const Wiring wiring = isolation.wiring;
  if (wiring == Wiring::closed_output) outputs[0].reset();
  if (wiring == Wiring::silent_input) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    plan_.input = far_ends.emplace_back(ends[0]).get();
    silent_writer_.reset(ends[1]);
  }
  if (wiring != Wiring::terminal) return true;
  constexpr winsize size{24, 80, 0, 0};
  outputs = {Fd::open("/dev/ptmx", O_RDWR | O_NOCTTY), Fd()};
  const int master = outputs[0].get();
  if (master < 0 || unlockpt(master) != 0 || ioctl(master, TIOCSWINSZ, &size) != 0) return false;
  plan_.terminal = true;
  plan_.input = plan_.out = plan_.err =
      far_ends.emplace_back(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)).get();
  return plan_.input >= 0;
}

// The blueprint points into `launch` only until the command has started.
void Sandbox::describe_command(const Launch& launch) {
  variables_.clear();
  for (const auto& [name, value] : layout_.variables) variables_.push_back(name + '=' + value);
  for (const auto& [name, value] : launch.environment) {
    if (!layout_.variables.contains(name)) variables_.push_back(name + '=' + value);
  }
  const auto offer = [&](const std::string& name, const std::string& value) {
    if (!value.empty() && !launch.environment.contains(name)) variables_.push_back(name + '=' + value);
  };
  offer("HOME", layout_.home);
  offer("TMPDIR", layout_.temp);
  if (launch.policy.home_files.contains(own_git_settings))
    offer("GIT_CONFIG_GLOBAL", join_path(layout_.home, own_git_settings));
  const auto point_to = [](const Strings& words, std::vector<const char*>& pointers) {
    pointers.clear();
    for (const auto& word : words) pointers.push_back(word.c_str());
    pointers.push_back(nullptr);
    return pointers.data();
  };
  bare::Command& command = plan_.command;
  command.program = launch.program.c_str();
  command.argv = point_to(launch.argv, argv_);
  command.environment = point_to(variables_, environment_);
  command.cwd = layout_.paths && layout_.paths->has_copies()
                    ? layout_.keep(layout_.paths->on_host(launch.cwd))
                    : launch.cwd.c_str();
  if (layout_.paths) start_private_interpreter(launch);
  if (launch.input) command.input_text = {launch.input->data(), launch.input->size()};
  command.timeout_ms = launch.timeout.count();
  command.joins_streams = launch.joins_streams;
  command.keeps_leftovers = launch.keeps_leftovers;
  // Stops a fork bomb between two looks at the usage. It counts threads, and root ignores it.
  if (plan_.namespaces) command.task_limit = (launch.ceilings.processes * 8) + 4096;
}

// The broker, which does this for every later script, starts only after the command.
void Sandbox::start_private_interpreter(const Launch& launch) {
  if (!is_within(launch.program, launch.policy.workspace)) return;
  const Strings line = script_line(Fd::open(launch.program, O_RDONLY | O_NONBLOCK));
  const std::string interpreter = line.empty() ? "" : layout_.paths->as_seen(normal_path(line[0]));
  if (!layout_.paths->moves(interpreter) || access(launch.program.c_str(), X_OK) != 0 ||
      launch.policy.access_to(real_path(launch.program).value_or("/")) == Access::hidden)
    return;
  argv_.front() = launch.program.c_str();
  for (const auto& word : Strings(line.rbegin(), line.rend()))
    argv_.insert(argv_.begin(), layout_.keep(word));
  plan_.command.program = layout_.keep(layout_.paths->on_host(interpreter));
  plan_.command.argv = argv_.data();
}

void Sandbox::await_exec() {
  for (int count = 1; control && (count > 0 || count == -EINTR);) {
    char byte = 0;
    bare::Descriptors listener{};
    count = bare::receive_with(gate_.get(), byte, listener);
    const bool is_proxys = byte == static_cast<char>(bare::Handed::proxy_listener);
    if (listener.count == 1) (is_proxys ? proxy_listener : broker_listener_).reset(listener.items[0]);
    if (count < 0 && count != -EINTR) abandon("reading from the sandbox (recvmsg)", -count);
  }
  gate_.reset();
}

int landlock_abi(const Isolation& isolation) {
  static const int offered =
      std::max(0, bare::sys(SYS_landlock_create_ruleset, 0, 0, LANDLOCK_CREATE_RULESET_VERSION));
  return std::clamp(isolation.landlock_abi.value_or(offered), 0, offered);
}

}  // namespace opkit
