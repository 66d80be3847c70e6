#pragma once

#include <stop_token>

#include "call/ledger/tree.hpp"

namespace opkit {

/// The working tree as it is now: untracked files in, ignored files out. git lists and hashes; a file is
/// hashed again whenever its change time has moved by a nanosecond. The user's index is only read.
Result<Tree> working_tree(const Context& context, const Repository& repository, const std::stop_token& stop);

}  // namespace opkit
