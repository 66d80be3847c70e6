#include "os/child.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "os/linux/bare/system_call.hpp"
#include "os/linux/landlock_rights.hpp"
#include "os/linux/layout.hpp"
#include "os/linux/supervisor_process.hpp"
#include "os/linux/usage.hpp"
#include "os/linux/used_networks.hpp"
#include "seccomp_filters.hpp"

namespace opkit {
namespace {

using bare::Order;
using bare::Stage;

constexpr const char* doctor_hint = "run `opkit doctor` to see what this machine can enforce, and the fix";

template <class T>
bare::List<T> list_of(std::vector<T>& items) {
  return {items.data(), items.size()};
}

std::vector<bare::Filter> filters_for(SandboxLevel level, Network network, int abi) {
  std::vector<bare::Filter> chosen;
  const auto add = [&](const auto& filter) {
    chosen.push_back({static_cast<std::uint16_t>(filter.size()), filter.data()});
  };
  add(filters::always);
  if (level == SandboxLevel::full) return chosen;
  add(filters::no_host_ipc);
  if (network != Network::host) add(filters::no_network);
  if (abi < landlock::abi_with_sockets) add(filters::no_named_sockets);
  return chosen;
}

bare::LandlockRuleset ruleset_for(int abi) {
  const auto from = [abi](int first_abi, std::uint64_t rights) { return abi >= first_abi ? rights : 0; };
  return {landlock::all_of_abi_1 | from(landlock::abi_with_refer, landlock::refer) |
              from(landlock::abi_with_truncate, landlock::truncate) |
              from(landlock::abi_with_sockets, landlock::connect_socket),
          0, from(landlock::abi_with_scopes, landlock::scope_abstract_sockets_and_signals)};
}

// Root still needs to work on files that others own. Landlock does not cover ownership, so only the full
// level, whose mounts do, can leave it that too.
std::uint32_t capabilities_for(SandboxLevel level) {
  if (geteuid() != 0) return 0;
  constexpr std::uint32_t owning = (1U << CAP_CHOWN) | (1U << CAP_FOWNER) | (1U << CAP_NET_BIND_SERVICE);
  return (1U << CAP_DAC_OVERRIDE) | (level == SandboxLevel::full ? owning : 0);
}

// Never a terminal, and never a folder, which would be a way out of the view.
int passable_stdin() {
  FileStatus status{};
  if (fstat(STDIN_FILENO, &status) != 0) return -1;
  return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || S_ISREG(status.st_mode) ? STDIN_FILENO : -1;
}

bool is_regular_file(int fd) {
  FileStatus status{};
  return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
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

}  // namespace

/// One try at one level.
class Child::Attempt {
 public:
  Attempt(const Isolation& isolation, SandboxLevel wanted) : level(wanted), abi_(landlock_abi(isolation)) {
    spawned_ = spawn(isolation);
  }
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;

  ~Attempt() {
    order(Order::kill);
    wait();
    if (reported_ && network_) keep_used_network(std::move(network_));
    if (!scratch.empty()) remove_tree(scratch);
  }

  Result<void> start(const Launch& launch) {
    if (!spawned_) return spawned_;
    if (auto laid_out = lay_out(launch); !laid_out) return laid_out;
    describe_command(launch);
    if (plan_.namespaces && !prepared_) order(Order::prepare);
    supervisor.lend_this_processor();
    order(Order::start);
    await_exec();
    supervisor.free_of_processors();
    if (plan_.executed_ms != 0) return {};
    wait();
    return fail(setup_error(plan_.failure));
  }

  /// Whether this level fails for every command here, so that a lower one is worth a try.
  [[nodiscard]] bool machine_refused() const { return !spawned_ || plan_.failure.stage == Stage::namespaces; }

  void order(Order order) const { send(control.get(), &order, 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

  ChildEnding wait() {
    if (control) {
      char done = 0;
      ssize_t count = 0;
      while ((count = read(control.get(), &done, 1)) < 0 && errno == EINTR) {
      }
      reported_ = count == 1;
      control.reset();
    }
    ChildEnding ending{.timed_out = plan_.timed_out};
    if (plan_.failure.stage == Stage::exec) {
      ending.start_error = plan_.failure.error;
    } else if (!reported_ || WIFSIGNALED(plan_.wait_status)) {
      ending.signal = reported_ ? WTERMSIG(plan_.wait_status) : SIGKILL;
    } else {
      ending.exit_code = WEXITSTATUS(plan_.wait_status);
    }
    return ending;
  }

  const SandboxLevel level;
  SupervisorProcess supervisor;
  Fd control;
  std::array<Fd, 2> outputs;
  Fd proxy_listener;
  std::string scratch;

 private:
  Result<void> spawn(const Isolation& isolation) {
    plan_.confined = level != SandboxLevel::none;
    plan_.namespaces = level == SandboxLevel::full;
    if (plan_.confined && abi_ == 0) {
      return fail(Outcome::unavailable, "this kernel has no Landlock, so commands cannot be confined",
                  doctor_hint);
    }
    if (level == SandboxLevel::basic && isolation.network == Network::proxy) {
      return fail(Outcome::unavailable, "a host list needs the full sandbox", doctor_hint);
    }
    plan_.own_network = plan_.namespaces && isolation.network != Network::host;
    plan_.proxy_port = isolation.network == Network::proxy ? proxy_port : 0;
    plan_.passes_network_on =
        plan_.own_network && isolation.reuses_network && isolation.network == Network::none;
    const Fd earlier_network = plan_.passes_network_on ? take_used_network() : Fd();
    plan_.earlier_network = earlier_network.get();
    plan_.input = isolation.pass_stdin ? passable_stdin() : -1;
    filters_ = filters_for(level, isolation.network, abi_);
    plan_.filters = list_of(filters_);
    if (level == SandboxLevel::basic && abi_ < landlock::abi_with_truncate) {
      plan_.last_filter = {filters::no_truncation.size(), filters::no_truncation.data()};
    }

    std::vector<Fd> far_ends;
    const auto connect = [&](Fd& near, int& far, bool two_way) {
      std::array<int, 2> ends{};
      if ((two_way ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                   : pipe2(ends.data(), O_CLOEXEC)) != 0) {
        return false;
      }
      near.reset(ends[0]);
      far = far_ends.emplace_back(ends[1]).get();
      return true;
    };
    if (!connect(outputs[0], plan_.out, false) || !connect(outputs[1], plan_.err, false) ||
        !connect(gate_, plan_.gate, true) || !connect(control, plan_.control, true)) {
      return fail(Outcome::unavailable, "cannot make pipes: " + error_text(errno));
    }
    if (!rewire(isolation.wiring, far_ends))
      return fail(Outcome::unavailable, "cannot make the command's streams: " + error_text(errno));
    plan_.common_nodes = {common_nodes.data(), common_nodes.size()};
    prepared_ = plan_.namespaces && !isolation.overlays;
    return supervisor.spawn().map([&] {
      if (prepared_) order(Order::prepare);
    });
  }

  bool rewire(Wiring wiring, std::vector<Fd>& far_ends) {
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

  Result<void> lay_out(const Launch& launch) {
    if (level == SandboxLevel::full) {
      lay_out_full(launch.policy, layout_);
      // Stops a fork bomb between two looks at the usage. It counts threads, and root ignores it.
      plan_.task_limit = (launch.ceilings.processes * 8) + 4096;
    } else if (level == SandboxLevel::basic) {
      if (!launch.policy.overlays.empty())
        return fail(Outcome::unavailable, "overlays need the full sandbox", doctor_hint);
      std::string name = real_path("/tmp").value_or("/tmp") + "/opkit-XXXXXX";
      if (mkdtemp(name.data()) == nullptr)
        return fail(Outcome::unavailable, "cannot create a folder in /tmp: " + error_text(errno));
      scratch = name;
      plan_.temp_folder = scratch.c_str();
      if (auto laid_out = lay_out_basic(launch.policy, scratch, abi_, layout_); !laid_out) return laid_out;
    }
    plan_.tmpfs_size = layout_.keep(std::to_string(launch.ceilings.temp));
    if (prepared_ && !layout_.overlays.empty()) return fail(Outcome::internal, "overlays were not announced");
    if (!prepared_) plan_.overlays = list_of(layout_.overlays);
    plan_.nodes = list_of(layout_.nodes);
    plan_.mounts = list_of(layout_.mounts);
    plan_.pins = list_of(layout_.pins);
    plan_.rules = list_of(layout_.rules);
    // ABI 1 forbids every rename across folders, which breaks cargo. At the full level the mounts keep the
    // promises alone, except for a file on standard input, which could be opened again for writing.
    const bool mounts_alone =
        level == SandboxLevel::full && abi_ < landlock::abi_with_refer && !is_regular_file(plan_.input);
    if (!mounts_alone) plan_.ruleset = ruleset_for(abi_);
    plan_.capabilities = capabilities_for(level);
    return {};
  }

  // The blueprint points into `launch` only until the command has started.
  void describe_command(const Launch& launch) {
    for (const auto& word : launch.argv) argv_.push_back(word.c_str());
    argv_.push_back(nullptr);
    for (const auto& [name, value] : launch.environment)
      environment_.push_back(layout_.keep(name + '=' + value));
    const auto offer = [&](const std::string& name, const std::string& value) {
      if (!value.empty() && !launch.environment.contains(name))
        environment_.push_back(layout_.keep(name + '=' + value));
    };
    offer("HOME", layout_.home);
    offer("TMPDIR", layout_.temp);
    environment_.push_back(nullptr);
    plan_.program = launch.program.c_str();
    plan_.argv = argv_.data();
    plan_.environment = environment_.data();
    plan_.cwd = launch.cwd.c_str();
    if (launch.input) plan_.input_text = {launch.input->data(), launch.input->size()};
    plan_.timeout_ms = launch.timeout.count();
  }

  void await_exec() {
    for (ssize_t count = 1; count > 0 || (count < 0 && errno == EINTR);) {
      alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> attached{};
      char byte = 0;
      iovec data{&byte, 1};
      msghdr message{nullptr, 0, &data, 1, attached.data(), attached.size(), 0};
      count = recvmsg(gate_.get(), &message, MSG_CMSG_CLOEXEC);
      if (const cmsghdr* header = count > 0 ? CMSG_FIRSTHDR(&message) : nullptr) {
        int fd = -1;
        std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
        (plan_.passes_network_on ? network_ : proxy_listener).reset(fd);
      }
    }
    gate_.reset();
  }

  bare::Blueprint& plan_ = supervisor.blueprint();
  int abi_;
  bool prepared_ = false;
  Result<void> spawned_;
  bool reported_ = false;
  Fd gate_;
  Fd network_;
  Fd silent_writer_;
  Layout layout_;
  std::vector<bare::Filter> filters_;
  std::vector<const char*> argv_;
  std::vector<const char*> environment_;
};

Child::Child(const Isolation& isolation)
    : isolation_(isolation), attempt_(std::make_unique<Attempt>(isolation, isolation.most)) {}

Child::~Child() = default;

Result<void> Child::start(const Launch& launch) {
  auto started = attempt_->start(launch);
  if (started || level() != SandboxLevel::full || !attempt_->machine_refused()) return started;
  downgrade_reason_ = started.error().message;
  if (isolation_.least == SandboxLevel::full) {
    return fail(Outcome::unavailable, "the full sandbox is needed, but " + downgrade_reason_, doctor_hint);
  }
  attempt_ = std::make_unique<Attempt>(isolation_, SandboxLevel::basic);
  return attempt_->start(launch);
}

SandboxLevel Child::level() const { return attempt_->level; }
Fd& Child::output(Stream stream) { return attempt_->outputs.at(static_cast<std::size_t>(stream)); }
Fd Child::take_proxy_listener() { return std::move(attempt_->proxy_listener); }
int Child::ended_fd() const { return attempt_->control.get(); }
void Child::terminate() { attempt_->order(Order::terminate); }
void Child::kill() { attempt_->order(Order::kill); }
ChildEnding Child::wait() { return attempt_->wait(); }

bool Child::asleep() const { return descendants_asleep(attempt_->supervisor.pid()); }

Ceilings Child::usage(const Ceilings& ceilings) const {
  Ceilings usage = measure_descendants(attempt_->supervisor.pid(), ceilings.memory);
  // At the full level the size of the tmpfs is the limit.
  if (!attempt_->scratch.empty()) usage.temp = measure_folder(attempt_->scratch);
  return usage;
}

int landlock_abi(const Isolation& isolation) {
  static const int offered =
      std::max(0, bare::sys(SYS_landlock_create_ruleset, 0, 0, LANDLOCK_CREATE_RULESET_VERSION));
  return std::clamp(isolation.landlock_abi.value_or(offered), 0, offered);
}

}  // namespace opkit
