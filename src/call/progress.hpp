#pragma once

#include <functional>

#include "opkit/call.hpp"
#include "opkit/progress.hpp"

namespace opkit {

/// While it lasts, `Progress::current` on this thread leads to `listen`, which gets one notice at a time.
class ProgressScope {
 public:
  explicit ProgressScope(const std::function<void(const ProgressNotice&)>& listen);
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ~ProgressScope();

 private:
  friend class Progress;
  Progress progress_;
  const ProgressScope* outer_;  ///< A function may call another through a toolbox.
};

}  // namespace opkit
