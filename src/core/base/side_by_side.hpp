#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace opkit {

/// Calls `work`, which must not throw, with each index below `count`, on at most `width` threads. The
/// caller's is one of them.
inline void side_by_side(std::size_t count, std::size_t width, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (auto at = next++; at < count; at = next++) work(at);
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min(count, width)) others.emplace_back(take_turns);
  take_turns();
}

}  // namespace opkit
