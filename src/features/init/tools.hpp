#pragma once

#include "features/init/draft.hpp"
#include "features/init/project.hpp"

// Each reads one tool's files, and gives no ops where the project does not use that tool.
namespace opkit::init {

Section draft_cmake(Project& project);
Section draft_cargo(Project& project);
Section draft_go(Project& project);
Section draft_node(Project& project);
Section draft_python(Project& project);
Section draft_make(Project& project);
Section draft_just(Project& project);
Section draft_scripts(Project& project);

}  // namespace opkit::init
