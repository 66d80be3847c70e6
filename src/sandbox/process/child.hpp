#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "opkit/call.hpp"
#include "sandbox/process/path_map.hpp"
#include "sandbox/process/policy.hpp"
#include "sandbox/process/shared.hpp"
#include "sandbox/process/wiring.hpp"

namespace opkit {

/// What must be known before the slow part of a sandbox can be made.
struct Isolation {
  SandboxLevel most = SandboxLevel::full;
  SandboxLevel least = SandboxLevel::basic;  ///< Below this the command does not run.
  Network network = Network::none;
  /// The kernel lets the command write nothing, and sends its writes to a listener that the caller serves.
  bool brokered = false;
  bool traps_lookups = false;  ///< The listener also gets each call that only looks a path up.
  bool pass_stdin = false;
  std::vector<int> passed;  ///< With `pass_stdin`: more of our descriptors, which keep their numbers.
  bool in_server = false;   ///< More commands will follow.
  bool overlays = false;    ///< The policy may have some.
  Wiring wiring = Wiring::pipes;
  std::optional<int> landlock_abi;  ///< Use no more of Landlock than this, as an older kernel would.

  bool operator==(const Isolation&) const = default;

  /// Whether sandboxes of this kind are made ahead.
  [[nodiscard]] bool is_kept_ready() const {
    return in_server && most == SandboxLevel::full && network == Network::none && !pass_stdin && !overlays &&
           wiring == Wiring::pipes;
  }
};

struct Ceilings {
  std::uint64_t memory = 0;
  std::uint64_t processes = 0;
  std::uint64_t temp = 0;
};

struct Launch {
  std::string program;  ///< An absolute path.
  Strings argv;
  std::map<std::string, std::string> environment;
  std::string cwd;
  std::optional<std::string> input;
  Duration timeout{};
  std::optional<Duration> idle_timeout;  ///< Kept by whoever drains the output.
  bool idle_only_asleep = false;
  Ceilings ceilings;
  Policy policy;
  /// Called first where no overlay can be mounted. It makes each one's upper folder a whole copy.
  std::function<Result<void>()> fill_overlays;
  bool joins_streams = false;    ///< Its standard error is its standard output.
  bool keeps_leftovers = false;  ///< What outlasts the command is not ended.
};

/// How a command ended. By then every process that it started is gone, unless `lives_on`.
struct ChildEnding {
  std::optional<int> exit_code;
  std::optional<int> signal;
  bool timed_out = false;
  int start_error = 0;  ///< The errno of an exec that failed.
  /// A system call of opkit's own failed, so the command's ending or output is not known. No code is set.
  std::string fault;
  std::size_t leftovers = 0;             ///< Processes that outlasted the command, and were ended.
  std::vector<Strings> named_leftovers;  ///< The start of the first ones' arguments.
  bool lives_on = false;                 ///< It left processes that are kept. The next `wait` is for those.
};

/// What a broker needs to know of the sandbox whose writes it performs.
struct BrokerLink {
  Fd listener;
  Strings scratch_folders;         ///< The sandbox's own, as the command sees them.
  std::shared_ptr<PathMap> paths;  ///< Set at the basic level.
  /// Landlock lets the command read a hidden file, so the broker must perform every open that could read.
  bool serves_reads = false;
  std::vector<std::pair<dev_t, ino_t>> given_files;  ///< Those that it starts with open for reading.
  bool landlock_stops_truncation = true;
  std::uint32_t capabilities = 0;
  std::string home;  ///< The command's.
  std::function<UseByOthers(const std::string& path)> use_by_others;
};

class Sandbox;

/// A command and its supervisor, which keeps the deadline and ends every descendant, also when this
/// process dies. Used by one thread at a time, which need not be the one that made it.
class Child {
 public:
  /// Starts making the sandbox in the background. It joins the others only if its policy has lasting folders.
  explicit Child(const Isolation& isolation, Joining joining = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  /// Ends the command, if it still runs.
  ~Child();

  [[nodiscard]] bool is_brokered() const { return isolation_.brokered; }

  /// At the highest level that this machine allows. A failure means that nothing ran.
  Result<void> start(const Launch& launch);

  /// After `start` has failed: whether that is because something around opkit has taken the one listener
  /// that a process may have.
  [[nodiscard]] bool lacks_listener() const;

  // All that follows needs a `start` that succeeded.
  [[nodiscard]] SandboxLevel level() const;

  /// Whether it shares the loopback and the processes, as far as the level has its own.
  [[nodiscard]] bool has_joined() const;
  [[nodiscard]] Membership membership() const;
  /// The view that it had to build, if later calls can use it.
  [[nodiscard]] std::optional<KeptView> view_to_keep() const;
  /// The work of making a sandbox ahead for the next such command, or nothing. Done while this command runs,
  /// it would take its processor.
  [[nodiscard]] std::function<void()> next_like_it(const Launch& launch) const;
  /// The read end of a stream; close it when done.
  Fd& output(Stream stream);
  /// With `Network::proxy` and no broker, the listening socket.
  Fd take_proxy_listener();
  BrokerLink take_broker_link();
  /// Readable, or negative, once `wait` would not block.
  [[nodiscard]] int ended_fd() const;

  /// The signal, or TERM for 0, then a short grace, then KILL.
  void terminate(int signal = 0);
  /// Sends it to the command's process group, and no more.
  void signal(int number);
  void kill();
  ChildEnding wait();

  /// Makes the full level's view show the host's entry as it now is. From any one thread, while the command
  /// runs.
  bool show(const std::string& path);

  /// What the command's processes hold now. Exact figures are slow, and taken only near `ceilings`.
  [[nodiscard]] Ceilings usage(const Ceilings& ceilings) const;
  /// Whether none of the command's threads is running, ready to run or waiting for a disk.
  [[nodiscard]] bool asleep() const;

 private:
  Result<void> start_joined(const Launch& launch);
  Result<void> start_fresh(const Launch& launch);

  Isolation isolation_;
  Joining joining_;
  std::unique_ptr<Sandbox> sandbox_;
};

/// Starts making the sandbox of the next child of this kind, unless one is waiting. Thread-safe.
void prepare_spare_sandbox(const Isolation& isolation);

/// The Landlock ABI that commands would get; 0 where there is none.
int landlock_abi(const Isolation& isolation);
std::uint64_t physical_memory();

}  // namespace opkit
