#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/base/text.hpp"
#include "core/store/context.hpp"

namespace opkit {

/// Those of the workspace's files, present or not, that git ignores. Nothing where git cannot say.
std::optional<std::set<std::string>> ignored_among(const Context& context, const Strings& paths);

}  // namespace opkit
