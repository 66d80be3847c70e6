#pragma once

#include <functional>
#include <string>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "core/store/repository.hpp"

namespace opkit::broker {

/// Gets a path from the repository's root, its mode in git, and its content or a link's text.
using PastFileVisitor = std::function<void(const std::string& path, mode_t mode, const std::string& bytes)>;

/// Visits each version of the files at or below `root` in the commits that `tips` lead to. A command can
/// forge any file in git's folder, and git believes what it reads there. So git only suggests objects: each
/// is checked against its name, and the way from a tip to it is followed here.
Result<void> visit_history(const Context& context, const Repository& repository, const Strings& tips,
                           const std::string& root, const PastFileVisitor& visit);

}  // namespace opkit::broker
