#include "surfaces/mcp/workers.hpp"

#include <system_error>
#include <utility>

namespace opkit::mcp {

WorkerPool::~WorkerPool() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_all();
  for (auto& thread : threads_) thread.join();
}

bool WorkerPool::submit(std::function<void()> run, std::size_t bytes) {
  bool wake = false;
  {
    const std::scoped_lock lock(mutex_);
    if (tasks_ >= capacity_.tasks || bytes_ + bytes > capacity_.bytes) return false;
    if (tasks_ >= threads_.size() && threads_.size() < capacity_.threads) grow();
    if (threads_.empty()) return false;
    queue_.push_back({std::move(run), bytes});
    ++tasks_;
    bytes_ += bytes;
    wake = claim_wake_up();
  }
  if (wake) has_work_.notify_one();
  return true;
}

bool WorkerPool::wait_until_idle(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return is_idle_.wait_for(lock, patience, [this] { return tasks_ == 0; });
}

void WorkerPool::grow() {
  try {
    threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    return;  // The system has no thread to give, so the task waits for one that we have.
  }
}

// One sleeper is woken at a time, and wakes the next if work is left. So a burst of quick tasks is done
// by a few threads, while slow ones still get a thread each.
bool WorkerPool::claim_wake_up() {
  constexpr std::size_t worth_a_helper = 8;
  const bool holder_copes = held_ && (queue_.size() < worth_a_helper || sleepers_ < threads_.size());
  return !holder_copes && !queue_.empty() && sleepers_ > 0 && !std::exchange(waking_, true);
}

void WorkerPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    while (!closing_ && queue_.empty()) {
      ++sleepers_;
      has_work_.wait(lock);
      --sleepers_;
      waking_ = false;
    }
    if (queue_.empty()) return;
    run_next(lock);
  }
}

void WorkerPool::run_next(std::unique_lock<std::mutex>& lock) {
  Task task = std::move(queue_.front());
  queue_.pop_front();
  const bool wake = claim_wake_up();
  lock.unlock();
  if (wake) has_work_.notify_one();
  std::exchange(task.run, nullptr)();
  lock.lock();
  bytes_ -= task.bytes;
  if (--tasks_ == 0) is_idle_.notify_all();
}

void WorkerPool::hold() {
  const std::scoped_lock lock(mutex_);
  held_ = true;
}

void WorkerPool::release() {
  const std::scoped_lock lock(mutex_);
  held_ = false;
  if (claim_wake_up()) has_work_.notify_one();
}

void WorkerPool::run_queued() {
  std::unique_lock lock(mutex_);
  while (held_ && !queue_.empty()) run_next(lock);
}

}  // namespace opkit::mcp
