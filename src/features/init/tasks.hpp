#pragma once

#include <set>
#include <string>
#include <vector>

#include "features/init/draft.hpp"
#include "features/trace/shell.hpp"

namespace opkit::init {

/// All that an op would run, as far as the build files spell it out.
struct Reach {
  std::set<const Task*> tasks;
  std::set<std::string> checks;        ///< The script of each task that tests or lints by itself.
  std::vector<trace::Stage> commands;  ///< Less those that only print, or start another task.
};

/// Follows the op's command into the scripts, targets and recipes that it starts.
Reach reach_of(const std::vector<Section>& sections, const DraftOp& op);

/// The program that does a command's work, behind launchers such as `npx` and `python -m`: "jest", "go test".
std::string worker_of(const trace::Stage& command);

}  // namespace opkit::init
