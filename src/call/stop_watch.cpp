#include "call/stop_watch.hpp"

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace opkit {
namespace {

// One thread polls for all calls, so that a quick call neither starts a thread nor wakes one.
class StopWatcher {
 public:
  using Entries = std::list<StopWatch::Entry>;

  // Never destroyed, because its thread runs until the process ends.
  static StopWatcher& instance() {
    static auto* const watcher = new StopWatcher;  // NOLINT(cppcoreguidelines-*)
    return *watcher;
  }

  Entries::iterator add(StopWatch::Entry entry) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(asleep_, false)) has_entries_.notify_one();
    return entries_.insert(entries_.end(), std::move(entry));
  }

  void remove(Entries::iterator entry) {
    const std::scoped_lock lock(mutex_);
    entries_.erase(entry);
  }

 private:
  StopWatcher() {
    std::thread([this] { watch(); }).detach();
  }

  [[noreturn]] void watch() {
    constexpr std::chrono::milliseconds interval{10};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);  // They are for the program's own threads.
    while (true) {
      std::this_thread::sleep_for(interval);
      // A stop runs the function's own callbacks, so it is requested outside the lock.
      for (const auto& source : due()) source.request_stop();
    }
  }

  std::vector<std::stop_source> due() {
    std::unique_lock lock(mutex_);
    asleep_ = entries_.empty();
    has_entries_.wait(lock, [this] { return !asleep_; });
    const auto now = Clock::now();
    std::vector<std::stop_source> sources;
    for (const auto& entry : entries_) {
      if (entry.caller.stop_requested() || now >= entry.deadline) sources.push_back(entry.source);
    }
    return sources;
  }

  std::mutex mutex_;
  std::condition_variable has_entries_;
  Entries entries_;
  bool asleep_ = false;
};

}  // namespace

StopWatch::StopWatch(std::stop_token caller, Clock::time_point deadline)
    : entry_(StopWatcher::instance().add({std::move(caller), deadline, {}})) {}

StopWatch::~StopWatch() { StopWatcher::instance().remove(entry_); }

}  // namespace opkit
