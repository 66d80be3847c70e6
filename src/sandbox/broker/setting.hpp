#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/store/context.hpp"
#include "core/store/repository.hpp"
#include "sandbox/journal/journal_writer.hpp"
#include "sandbox/policy/secret_files.hpp"
#include "sandbox/policy/write_rules.hpp"
#include "sandbox/process/path_map.hpp"

namespace opkit {
class Gateway;
}
#include "sandbox/process/shared.hpp"

namespace opkit::broker {

class Lookups;
struct Separation;

/// All that the broker knows about one call. Its functions run on the broker's thread.
struct Setting {
  const Context& context;
  WriteRules rules;
  std::optional<Repository> repository;
  JournalWriter* journal = nullptr;  ///< Null in a view, whose changes never reach the disk.
  /// Redacted copies that the command gets instead of git's settings, by the real file's path.
  std::map<std::string, std::string> stand_ins;
  /// Set where the call holds no secret, so that the files which it writes hold none either.
  std::optional<SecretFiles> harmless_secret_files;
  WallTime start = std::chrono::system_clock::now();  ///< From before the hidden files were looked for.
  /// Set at the basic level, where reads and `path_queries` arrive too. Only the broker's thread uses it.
  std::shared_ptr<const PathMap> paths;
  bool serves_reads = false;                         ///< See `BrokerLink`.
  std::vector<std::pair<dev_t, ino_t>> given_files;  ///< The same.
  bool landlock_stops_truncation = true;
  std::uint32_t capabilities = 0;  ///< The command's.
  /// Puts an entry of the host into the sandbox as it now is.
  std::function<bool(const std::string& path)> show;
  std::function<UseByOthers(const std::string& path)> use_by_others;
  /// Before a file is changed.
  std::function<void(const std::string& path)> announce;
  std::function<Fd()> open_door;  ///< Set where the call has a `Door`.
  Gateway* gateway = nullptr;
  Lookups* lookups = nullptr;        ///< Set for `--explain`.
  Separation* separation = nullptr;  ///< Set at the basic level.
};

}  // namespace opkit::broker
