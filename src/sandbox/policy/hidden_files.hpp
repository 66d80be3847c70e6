#pragma once

#include <string>

#include "sandbox/policy/scan.hpp"

namespace opkit {

/// The real paths that a command must not open in a tree. A file of a secret's name is left out only if its
/// content is the committed content, which git would show anyway, or is known to be harmless. Where git
/// cannot say, it stays hidden.
Result<Strings> find_hidden_files(const Context& context, const ScannedTree& tree,
                                  const SecretFiles& secret_files, const TreeWatcher& watcher);

/// A call that held no secret has written this, so a file with this content need not be hidden.
void note_harmless(const Context& context, std::string_view content);

}  // namespace opkit
