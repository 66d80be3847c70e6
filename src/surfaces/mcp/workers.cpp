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
  {
    const std::scoped_lock lock(mutex_);
    if (tasks_ >= capacity_.tasks || bytes_ + bytes > capacity_.bytes) return false;
    if (tasks_ >= threads_.size() && threads_.size() < capacity_.threads) grow();
    if (threads_.empty()) return false;
    queue_.push_back({std::move(run), bytes});
    ++tasks_;
    bytes_ += bytes;
  }
  has_work_.notify_one();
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

void WorkerPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Task task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    std::exchange(task.run, nullptr)();
    lock.lock();
    bytes_ -= task.bytes;
    if (--tasks_ == 0) is_idle_.notify_all();
  }
}

}  // namespace opkit::mcp
