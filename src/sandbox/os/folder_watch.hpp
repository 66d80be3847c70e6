#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/files.hpp"

namespace opkit {

/// Learns from the kernel what happens in some folders. A change is known once the call that made it returns.
/// For one thread at a time.
class FolderWatch {
 public:
  enum class Scope : std::uint8_t {
    entries,  ///< What this machine makes, removes or renames.
    /// All that could change what a walk finds: also modes and mounts. Network file systems are refused.
    visibility,
  };

  enum class Added : std::uint8_t { earlier, now, missing, refused };

  enum class Change : std::uint8_t { appeared, went, status };

  struct Event {
    std::string path;
    bool is_folder = false;
    Change change = Change::appeared;
    std::uint32_t rename = 0;  ///< The same for both halves of a rename; 0 for anything else.
  };

  explicit FolderWatch(Scope scope);

  /// What a user can do where the system has no watch left.
  static std::string limit_hint();

  /// A link is not followed.
  Added add(const std::string& folder);

  /// The events since the last call; waits up to that long for the first. `unavailable` where some were lost.
  Result<std::vector<Event>> take(int milliseconds);

  /// Events of a watched folder, and of those below it, then carry its new name.
  void follow_rename(const std::string& from, const std::string& to);

 private:
  Scope scope_;
  Fd events_;
  Fd mounts_;
  std::unordered_map<int, std::string> folders_;
};

}  // namespace opkit
