#pragma once

#include <string>

#include "sandbox/policy/scan.hpp"

namespace opkit {

/// The real paths that a command must not open in a tree. A file of a secret's name is left out only if its
/// content is the committed content, which git would show anyway; where git cannot say, it stays hidden.
Result<Strings> find_hidden_files(const Site& site, const ScannedTree& tree, const SecretFiles& secret_files,
                                  Scanning scanning);

}  // namespace opkit
