#pragma once

#include <string>
#include <vector>

#include "opkit/toolbox.hpp"

namespace opkit {

// NOLINTBEGIN(readability-redundant-member-init): they let a caller leave fields out without a warning.
struct Program {
  std::string name;  ///< As its users type it. It also names the MCP server and the skill.
  std::string description;
  std::string version{};  ///< For `--version`, which a program without one does not take.
  /// Keep the log and long outputs in opkit's state folder.
  bool keep_records = false;
  std::vector<Op> ops{};  ///< Added to those of `toolbox`. A wrong definition is `bad_config`.
  Toolbox toolbox{};      ///< Give one from `Toolbox::open` to offer a manifest's ops too.
};
// NOLINTEND(readability-redundant-member-init)

/// The whole of `main`: a subcommand for each op, `--help`, `mcp`, `schema` and `skill`. Gives the exit
/// code. It takes over the standard streams, and INT, TERM and HUP.
int run_program(int argc, char** argv, Program program);

}  // namespace opkit
