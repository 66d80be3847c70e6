#pragma once

#include "call/ledger/tree.hpp"

namespace opkit {

struct CommittedForm {
  Tree tree;
  std::size_t left_out = 0;  ///< How many of its files a sparse checkout keeps off the disk.
};

/// What a commit of the whole working tree would hold. That differs from the disk through filters such as
/// Git LFS, line ends, a sparse checkout, `core.fileMode` and `core.symlinks`.
Result<CommittedForm> as_committed(const Context& context, const Repository& repository, const Tree& tree);

}  // namespace opkit
