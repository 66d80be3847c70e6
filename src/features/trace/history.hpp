#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <unordered_map>

namespace opkit::trace {

/// Names a call, a message or a run in whichever file it stands. 0 is for what the host gave no id.
using Identity = std::uint64_t;

/// 0 if the first part is.
Identity identity_from(std::initializer_list<std::uint64_t> parts);

/// What has been counted so far. Hosts copy a session's past into the files of its forks and subagents.
/// Memory is bounded: what has not been met for longest is forgotten.
class History {
 public:
  using Counts = std::array<std::uint32_t, 3>;

  /// Raises what is counted for `identity` to at least `counts`, and gives what was counted before.
  Counts raise(Identity identity, const Counts& counts);

 private:
  std::unordered_map<Identity, Counts> recent_;
  std::unordered_map<Identity, Counts> older_;
};

}  // namespace opkit::trace
