#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "features/trace/shell.hpp"

namespace opkit::eval {

struct ScriptCommand {
  trace::Stage stage;
  bool complete = true;  ///< False where another program, such as xargs, may add words.
};

/// Every command that a script may run, in substitutions and inner shells too. A program that `is_sought`
/// is also found among the arguments of others, where nothing can prove that it ran.
std::vector<ScriptCommand> commands_in(std::string_view script,
                                       const std::function<bool(std::string_view program)>& is_sought);

}  // namespace opkit::eval
