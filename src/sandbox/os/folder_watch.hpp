#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace opkit {

/// Learns from the kernel what appears in some folders. A change is known once the call that made it returns.
class FolderWatch {
 public:
  enum class Added : std::uint8_t {
    earlier,
    now,
    refused,  ///< No watch is left, or the folder is on a file system that others can change unseen.
  };

  FolderWatch();

  Added add(const std::string& folder);

  /// The files that have appeared since the last call. Nothing where more than that may have happened, such
  /// as a new folder or a new mount.
  std::optional<Strings> take_new_files();

 private:
  Fd events_;
  Fd mounts_;
  std::unordered_map<int, std::string> folders_;
};

}  // namespace opkit
