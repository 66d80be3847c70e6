#pragma once

#include <string>
#include <vector>

#include "core/store/context.hpp"
#include "features/install/change.hpp"
#include "features/install/hosts.hpp"
#include "opkit/toolbox.hpp"

namespace opkit::install {

struct Options {
  bool skill = false;     ///< The skill for the command line, not the MCP server.
  bool absolute = false;  ///< Paths in the entry, even where opkit is on PATH.
  bool dry_run = false;
};

struct Installation {
  std::string name;  ///< Of the server or skill.
  std::string path;  ///< Of the configuration file or the folder of skills.
  Json entry;
  std::vector<Change> changes;
  Strings steps;  ///< What the user still has to do.
  Strings notes;
  Strings unconfined;  ///< What the host still does outside the sandbox, though opkit is its shell.
};

Result<Installation> install_in(const Host& host, const Toolbox& toolbox, const Options& options);
/// Needs no manifest, so that it works after that has gone or broken.
Result<Installation> uninstall_from(const Host& host, const Toolbox& toolbox, const Options& options);

}  // namespace opkit::install
