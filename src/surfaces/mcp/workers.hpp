#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace opkit::mcp {

/// Runs tasks on threads that are started only when none is idle. Every member is thread-safe.
class WorkerPool {
 public:
  struct Capacity {
    std::size_t threads;
    std::size_t tasks;  ///< Running and queued together, as are `bytes`.
    std::size_t bytes;
  };

  explicit WorkerPool(Capacity capacity) : capacity_(capacity) {}
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  /// Finishes every task first.
  ~WorkerPool();

  /// False where there is no room. `run` holds about `bytes` of memory and must not throw.
  [[nodiscard]] bool submit(std::function<void()> run, std::size_t bytes);

  /// While held, new tasks wake one thread at most: the caller means to run them with `run_queued`.
  void hold();
  void release();
  void run_queued();

  /// Whether every task has finished, after waiting at most `patience` for that.
  bool wait_until_idle(std::chrono::milliseconds patience);

 private:
  struct Task {
    std::function<void()> run;
    std::size_t bytes;
  };

  void grow();
  bool claim_wake_up();
  void work();
  void run_next(std::unique_lock<std::mutex>& lock);

  Capacity capacity_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_idle_;
  std::deque<Task> queue_;
  std::size_t tasks_ = 0;
  std::size_t bytes_ = 0;
  std::size_t sleepers_ = 0;
  bool waking_ = false;
  bool closing_ = false;
  bool held_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace opkit::mcp
