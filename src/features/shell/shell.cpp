#include "features/shell/shell.hpp"

#include "call/toolbox.hpp"

namespace opkit::shell {

CallResult run_line(const Toolbox& toolbox, const Line& line, CallSettings options) {
  AdHocCommand command{.argv = {"bash", "-c", line.text}};
  command.grants.shared = true;
  options.surface = "shell";
  options.pass_stdin = true;
  return call_command(toolbox, command, options);
}

}  // namespace opkit::shell
