#pragma once

#include <linux/filter.h>

#include <array>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/temp_folder.hpp"
#include "sandbox/linux/layout.hpp"
#include "sandbox/linux/supervisor_process.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

inline constexpr const char* doctor_hint =
    "run `opkit doctor` to see what this machine can enforce, and the fix";

template <class T>
bare::List<T> list_of(std::vector<T>& items) {
  return {items.data(), items.size()};
}

template <std::size_t Size>
bare::Filter filter_of(const std::array<sock_filter, Size>& steps) {
  return {Size, steps.data()};
}

/// A supervisor and the confinement that it makes, at one level. It runs one command.
class Sandbox {
 public:
  /// Starts making it in the background.
  Sandbox(const Isolation& wanted, SandboxLevel wanted_level, const Joining* joining = nullptr);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  /// Ahead of `start`, whose launch must then have the same `view_signature`.
  Result<void> build_view(const Launch& launch);
  /// A failure means that nothing ran.
  Result<void> start(const Launch& launch);
  void order(bare::Order order);
  ChildEnding wait();
  BrokerLink take_broker_link();
  bool show(const std::string& path);
  [[nodiscard]] bool lacks_listener() const { return plan_.failure.stage == bare::Stage::listener; }

  [[nodiscard]] bool has_kept_view() const { return plan_.has_kept_view; }
  /// After `start` has failed: whether a view that is built now may do better.
  [[nodiscard]] bool has_stale_view() const;
  /// One of the supervisor's, by its name in /proc.
  [[nodiscard]] Fd open_namespace(std::string_view name) const;

  /// Whether it still waits for a command, and the host's mounts are as they were when it copied them.
  [[nodiscard]] bool is_sound() const;
  /// Whether this level fails for every command here, so that a lower one is worth a try.
  [[nodiscard]] bool machine_refused() const;
  /// Empty until it has a view, and for one that only its own call can use.
  [[nodiscard]] const std::string& view_signature() const { return view_signature_; }

  const Isolation isolation;
  const SandboxLevel level;
  SupervisorProcess supervisor;
  Fd control;
  std::array<Fd, 2> outputs;
  Fd proxy_listener;
  TempFolder scratch;

 private:
  Result<void> spawn();
  bool make_streams(std::vector<Fd>& far_ends);
  bool rewire(std::vector<Fd>& far_ends);
  Result<void> lay_out(const Launch& launch);
  Result<void> lay_out_with_mounts(const Launch& launch);
  Result<void> lay_out_on_host(const Launch& launch);
  [[nodiscard]] UseByOthers use_by_others(const std::string& path) const;
  Result<void> furnish(const std::string& folder);
  void also_trap(std::span<const sock_filter> more);
  void trap_process_calls(bool is_shared);
  void describe_command(const Launch& launch);
  void start_private_interpreter(const Launch& launch);
  void await_exec();
  void abandon(std::string_view step, int error);

  bare::Blueprint& plan_ = supervisor.blueprint();
  int abi_;
  const Joining* joining_;
  std::vector<int> lent_;
  bool prepared_ = false;
  bool is_laid_out_ = false;
  bool report_due_ = false;
  bool reported_ = false;
  std::string fault_;  ///< Why it was abandoned.
  Fd host_mounts_;
  Fd gate_;
  Fd broker_listener_;
  std::string path_to_show_;
  std::mutex closing_;  ///< Of `control`, which `show` uses from another thread.
  Fd silent_writer_;
  Layout layout_;
  std::optional<LastingFolders> own_folders_;
  bool has_new_mount_points_ = false;
  std::string view_signature_;
  std::vector<bare::Filter> filters_;
  std::vector<sock_filter> chained_filter_;
  Strings variables_;
  std::vector<const char*> argv_;
  std::vector<const char*> environment_;
  Result<void> spawned_;
};

/// Equal for two launches only where one view of the files, at the full level, is right for both.
std::string view_signature_of(const Isolation& isolation, const Launch& launch);

}  // namespace opkit
