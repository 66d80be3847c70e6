#pragma once

#include <list>
#include <stop_token>

#include "core/base/units.hpp"

namespace opkit {

/// A token that is stopped at a deadline, or soon after the caller's is. Its callbacks run on an ordinary
/// thread, even where the caller's token is stopped by a signal handler.
class StopWatch {
 public:
  struct Entry {
    std::stop_token caller;
    Clock::time_point deadline;
    std::stop_source source;
  };

  StopWatch(std::stop_token caller, Clock::time_point deadline);
  StopWatch(const StopWatch&) = delete;
  StopWatch& operator=(const StopWatch&) = delete;
  ~StopWatch();

  [[nodiscard]] std::stop_token token() const { return entry_->source.get_token(); }

 private:
  std::list<Entry>::iterator entry_;
};

}  // namespace opkit
