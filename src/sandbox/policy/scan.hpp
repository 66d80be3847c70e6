#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "sandbox/policy/secret_files.hpp"

namespace opkit {

struct ScannedTree {
  std::string root;
  int depth = std::numeric_limits<int>::max();  ///< How many levels of folders below the root are entered.
};

/// A folder that this user cannot look into. Its owner could open it again, so it is hidden whole.
bool is_closed_folder(const std::string& path);

/// Gives what `scan_tree` would without looking at each folder, or nothing.
using TreeWatcher = std::function<std::optional<Strings>(const ScannedTree&, const SecretFiles&)>;

/// The watcher of a process that scans repeatedly.
std::optional<Strings> watched_answers(const Context& context, const ScannedTree& tree,
                                       const SecretFiles& secret_files);

/// What may have to be hidden in a tree, going by names: secret files, sockets and closed folders. It stays
/// near the top of dependency and build folders. A folder that cannot be read for another reason is an error.
Result<Strings> scan_tree(const Context& context, const ScannedTree& tree, const SecretFiles& secret_files,
                          const TreeWatcher& watcher);

}  // namespace opkit
