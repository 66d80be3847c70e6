#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "core/base/files.hpp"
#include "sandbox/os/descriptors.hpp"

namespace opkit {

/// The threads that carry one call's connections, one for each. Thread-safe.
class Relays {
 public:
  Relays();
  Relays(const Relays&) = delete;
  Relays& operator=(const Relays&) = delete;
  /// Passes on what the command had sent before it ended, and ends all else.
  ~Relays();

  /// Each connection takes two descriptors, and the broker must never run out of those.
  [[nodiscard]] bool has_room() const { return running_ < most_; }
  [[nodiscard]] std::size_t most() const { return most_; }

  /// Without a thread to be had, the work is dropped, which closes the sockets that it holds.
  template <class Work>
  void start(Work work) {
    start_task(std::packaged_task<void()>(std::move(work)));
  }
  /// Starts `serve` for each connection, until the call ends.
  void accept_on(const Fd& listener, const std::function<void(const Fd&)>& serve);

  // For the work itself. Each gives up when the call ends.
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }
  [[nodiscard]] bool await(const Fd& socket, short event, int timeout_ms = -1) const;
  [[nodiscard]] bool send_all(const Fd& socket, std::string_view bytes) const;
  /// Both ways, until both have ended. `sent` has already been read from the socket that faces the sandbox.
  void relay(const Fd& inside, const Fd& outside, std::string sent = {}) const;

 private:
  struct Thread {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  void start_task(std::packaged_task<void()> task);

  std::size_t most_;
  std::atomic<std::size_t> running_ = 0;
  PollableFlag stopping_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::list<Thread> threads_;
};

}  // namespace opkit
