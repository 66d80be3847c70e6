#pragma once

#include <string>

#include "call/ledger/tree.hpp"
#include "core/base/text.hpp"

// The packages that a project has installed, which no checkout holds and most gates need.
namespace opkit {

/// The node_modules folders and Python environments beside the files of `tree`, as paths below `root`.
Strings find_installed(const std::string& root, const Tree& tree);

/// Makes `from` usable at `to` without copying it. Does nothing where `to` is taken or has no folder.
void lend_installed(const std::string& from, const std::string& to);

/// The folders within `root` that an environment's editable installs import from.
Strings editable_sources(const std::string& environment, const std::string& root);

}  // namespace opkit
