#pragma once

#include <optional>
#include <vector>

#include "sandbox/keeper/link.hpp"

namespace opkit::keeper {

/// Asks which calls run in the shared sandbox. It has a connection of its own, so any one thread can use it.
class Neighbours {
 public:
  explicit Neighbours(const Context& context) : context_(context) {}

  /// Of the calls that run now. None where no keeper answers, so that every other process counts as a
  /// stranger.
  std::vector<pid_t> supervisors();

 private:
  const Context& context_;
  std::optional<Link> link_;
};

}  // namespace opkit::keeper
