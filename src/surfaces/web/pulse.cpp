#include "surfaces/web/pulse.hpp"

#include "core/base/json.hpp"

namespace opkit::web {

void Pulse::listen(std::unique_ptr<Responder> responder) {
  const Responder* const key = responder.get();
  const std::scoped_lock lock(mutex_);
  if (!open_) open_.emplace(open_page_file(context_));
  responder->watch({.gone = [this, key] { forget(key); }});
  responder->begin({{"Content-Type", "application/x-ndjson"}});
  listeners_.emplace(key, std::move(responder));
  last_line_.clear();
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { send_changes(stop); });
  joined_.notify_one();
}

void Pulse::forget(const Responder* responder) {
  const std::scoped_lock lock(mutex_);
  listeners_.erase(responder);
  if (listeners_.empty()) open_.reset();
}

void Pulse::send_changes(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds interval{250};
  constexpr std::chrono::seconds longest_silence{3};
  auto last_sent = Clock::now();
  std::unique_lock lock(mutex_);
  while (joined_.wait(lock, stop, [&] { return !listeners_.empty(); }) && !stop.stop_requested()) {
    lock.unlock();
    const std::string line = dump_json(changes_()) + '\n';
    lock.lock();
    if (line != last_line_ || Clock::now() - last_sent > longest_silence) {
      for (const auto& [key, listener] : listeners_) listener->write(line);
      last_line_ = line;
      last_sent = Clock::now();
    }
    joined_.wait_for(lock, stop, interval, [&] { return last_line_.empty(); });
  }
}

}  // namespace opkit::web
