#pragma once

#include <stop_token>

#include "ledger/tree.hpp"

namespace opkit {

/// The working tree as it is now: untracked files in, ignored files out. git lists and hashes; a file is
/// hashed again whenever its change time has moved by a nanosecond. The user's index is only read.
Result<Tree> working_tree(const Site& site, const Repository& repository, const std::stop_token& stop);

/// Fills in `stored_hash`, so that the tree can be compared with commits. A convenience: where git's filters
/// cannot run, such a comparison only finds more differences.
void add_stored_hashes(const Site& site, const Repository& repository, Tree& tree);

}  // namespace opkit
