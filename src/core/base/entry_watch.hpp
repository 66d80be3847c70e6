#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/files.hpp"

namespace opkit {

/// Learns from the kernel which entries of some folders are made, removed or renamed. For one thread at a
/// time.
class EntryWatch {
 public:
  struct Event {
    std::string path;
    bool is_folder = false;
    bool appeared = false;     ///< Else it went.
    std::uint32_t rename = 0;  ///< The same for both halves of a rename; 0 for anything else.
  };

  EntryWatch();

  /// False where the kernel has no watch to give, or the folder is gone.
  bool add(const std::string& folder);

  /// Waits up to that long for the first. `unavailable` where events were lost.
  Result<std::vector<Event>> take(int milliseconds);

  /// Events of a watched folder, and of those below it, then carry its new name.
  void follow_rename(const std::string& from, const std::string& to);

 private:
  Fd events_;
  std::map<int, std::string> folders_;
};

}  // namespace opkit
