#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "sandbox/os/folder_watch.hpp"
#include "sandbox/policy/memo.hpp"
#include "sandbox/policy/secret_files.hpp"

namespace opkit {

/// The last scan of a large tree, kept in a server for as long as the kernel reports nothing that could
/// change it. Thread-safe.
class WatchedScan {
 public:
  /// Brings a scan up to date. Its first source is the root, and the others are its folders.
  using Rescan = std::function<Result<Memo>(const Memo& last)>;

  /// Nothing where the tree is not watched, or the scan fails.
  std::optional<Strings> answers(const Rescan& rescan, const SecretFiles& secret_files);

 private:
  bool is_current(const SecretFiles& secret_files);
  void watch_changed_folders(const Memo& fresh);

  std::mutex mutex_;
  bool given_up_ = false;
  std::optional<FolderWatch> watch_;
  Memo last_;
  Strings unconfirmed_;
  bool covered_ = false;  ///< Every folder of `last_` was watched before it was listed.
  std::string root_identity_;
};

}  // namespace opkit
