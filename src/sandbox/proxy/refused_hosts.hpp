#pragma once

#include <mutex>
#include <set>
#include <string>

#include "core/base/text.hpp"

namespace opkit {

/// What it would take on the host list to allow each refused connection of one call. Thread-safe.
class RefusedHosts {
 public:
  void add(std::string entry) {
    constexpr std::size_t most_named = 20;
    const std::scoped_lock lock(mutex_);
    if (entries_.size() < most_named) entries_.insert(std::move(entry));
  }

  void remove(const std::string& entry) {
    const std::scoped_lock lock(mutex_);
    entries_.erase(entry);
  }

  [[nodiscard]] Strings all() const {
    const std::scoped_lock lock(mutex_);
    return {entries_.begin(), entries_.end()};
  }

 private:
  mutable std::mutex mutex_;
  std::set<std::string> entries_;
};

}  // namespace opkit
