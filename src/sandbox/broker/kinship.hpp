#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "sandbox/keeper/neighbours.hpp"

namespace opkit::broker {

enum class Kin : std::uint8_t {
  gone,       ///< There is no such process.
  stranger,   ///< Supervisors and opkit itself are strangers too.
  neighbour,  ///< Of another call in the shared sandbox.
  own,
};

/// Tells whose a process is, where all share the host's process ids. A supervisor is a subreaper, so its
/// call's processes are exactly its descendants.
class Kinship {
 public:
  /// `shared` is the context of a call in the shared sandbox, and null for a fresh one.
  Kinship(pid_t supervisor, const Context* shared);

  [[nodiscard]] pid_t supervisor() const { return supervisor_; }
  /// Of a process or a thread.
  Kin of(pid_t id);
  Kin of_group(pid_t group);
  /// All that are not strangers.
  std::vector<pid_t> relatives();

 private:
  pid_t supervisor_;
  std::optional<keeper::Neighbours> neighbours_;
};

}  // namespace opkit::broker
