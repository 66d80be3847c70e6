#pragma once

#include <string>

#include "call/settings.hpp"
#include "opkit/toolbox.hpp"

namespace opkit::shell {

/// One command line, as an agent's shell tool hands it over.
struct Line {
  std::string text;
  std::string host;  ///< The agent host that reads the output. Empty where a person or a program does.
};

/// Runs the line unchanged, in the shared sandbox and with the standing grants.
CallResult run_line(const Toolbox& toolbox, const Line& line, CallSettings options);

}  // namespace opkit::shell
