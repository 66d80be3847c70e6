#pragma once

#include <vector>

#include "core/store/context.hpp"
#include "features/init/draft.hpp"
#include "features/init/project.hpp"

// What a gate writes must be ignored, or each of its passes would be stale.
namespace opkit::init {

/// Lines for .gitignore. They never name what could hold sources. None where there is no gate.
Strings unignored_outputs(const Context& context, Project& project, const std::vector<Section>& sections);

/// Appends, and so keeps all that the file holds.
Result<void> add_to_gitignore(const Project& project, const Strings& lines);

}  // namespace opkit::init
