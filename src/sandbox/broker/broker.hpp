#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/base/files.hpp"
#include "sandbox/broker/listener.hpp"
#include "sandbox/broker/refusal.hpp"
#include "sandbox/broker/setting.hpp"

namespace opkit::broker {

struct Report {
  std::vector<Refusal> refusals;
  Strings left_in_scratch;
  std::string out_of_reach;  ///< See `Queries`.
  std::string fault;         ///< Why the broker gave up, if it did. Every later write failed.
};

/// Serves a command's writes and connections on a thread of its own, which starts with the first of them.
/// ARCHITECTURE.md draws the protocol.
class Broker {
 public:
  Broker(Setting setting, Fd listener)
      : setting_(std::move(setting)), listener_(std::in_place, std::move(listener)) {}
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  ~Broker() { finish(); }

  /// Call `start` whenever this is readable. Negative once the thread has taken over.
  [[nodiscard]] int first_write_fd() const { return listener_ ? listener_->fd() : -1; }
  void start();
  /// The command should then be ended.
  [[nodiscard]] bool has_given_up() const { return has_given_up_; }
  /// Whether it has worked on a system call at any time since this was last asked.
  bool has_served();

  /// Once, while processes still run. `meanwhile` runs between two of their writes, and may read the journal.
  Report so_far(const std::function<void()>& meanwhile);
  /// Once every process of the command has gone.
  Report finish();

 private:
  void give_up(std::string fault);

  Setting setting_;
  std::optional<Listener> listener_;
  Fd stopping_;
  std::thread thread_;
  Report report_;
  std::atomic<const std::function<void()>*> meanwhile_ = nullptr;
  std::promise<std::optional<Report>> interim_;  ///< Nothing, if the thread ends unasked.
  std::atomic<bool> has_given_up_ = false;
  std::atomic<std::uint64_t> steps_ = 0;  ///< Two for each system call, so odd while one is served.
  std::uint64_t steps_seen_ = 0;
};

}  // namespace opkit::broker
