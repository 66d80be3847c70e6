#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/os/read_lease.hpp"
#include "sandbox/policy/op_files.hpp"

namespace opkit {

/// Keeps an op's bound files as they were trusted while it runs. Whoever opens one for writing waits until
/// the watch is gone, so the call can be ended before it reads a changed byte.
class TrustWatch {
 public:
  /// `denied` if a file has changed already.
  Result<void> begin(const BoundFiles& files, const std::string& workspace);

  /// The op itself is about to change this path, as `npm version` does. From any thread.
  void let_go(const std::string& path);

  /// The first file that has changed, or is about to.
  std::optional<std::string> changed_file();

 private:
  struct Watched {
    std::string spelled;
    BoundFile file;
    ReadLease lease;
  };

  static Result<void> hold(Watched& watched);

  std::mutex mutex_;
  std::vector<Watched> watched_;
  Strings absent_;
};

}  // namespace opkit
