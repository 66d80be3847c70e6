#pragma once

#include <string>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "opkit/outcome.hpp"

namespace opkit::init {

struct Drafted {
  std::string path;
  bool existed = false;  ///< Then nothing was drafted, and the other members are empty.
  std::string text;
  Strings ops;
  Strings ignored;  ///< The lines that .gitignore gains.
  Strings notes;
};

/// Drafts a manifest from the build files of the package that the caller is in, else of the workspace, and
/// runs none of them. Never overwrites.
Result<Drafted> draft_manifest(const Context& context, bool dry_run);

}  // namespace opkit::init
