#include "surfaces/mcp/reading_turns.hpp"

#include <chrono>
#include <utility>

namespace opkit::mcp {

// Looks every millisecond while calls come in, so that the reader need not signal each one.
bool ReadingTurns::await_turn() {
  constexpr int looks_before_dozing = 20;
  std::unique_lock lock(mutex_);
  if (!std::exchange(started_, true)) return true;
  standing_by_ = true;
  for (int quiet_looks = 0; !ended_;) {
    const auto seen = absences_;
    dozing_ = quiet_looks >= looks_before_dozing;
    if (dozing_) {
      changed_.wait(lock);
    } else {
      changed_.wait_for(lock, std::chrono::milliseconds(1));
    }
    quiet_looks = absences_ == seen ? quiet_looks + 1 : 0;
    if (away_ && absences_ == seen) {
      away_ = standing_by_ = dozing_ = false;
      return true;
    }
  }
  return false;
}

bool ReadingTurns::is_covered() {
  const std::scoped_lock lock(mutex_);
  return standing_by_;
}

void ReadingTurns::step_away() {
  const std::scoped_lock lock(mutex_);
  away_ = true;
  ++absences_;
  if (std::exchange(dozing_, false)) changed_.notify_one();
}

// The other thread cannot step away while this one is not standing by, so `away_` is this one's own.
bool ReadingTurns::come_back() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(away_, false);
}

void ReadingTurns::end() {
  const std::scoped_lock lock(mutex_);
  ended_ = true;
  changed_.notify_one();
}

}  // namespace opkit::mcp
