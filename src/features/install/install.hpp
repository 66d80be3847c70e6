#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/store/context.hpp"
#include "features/install/hosts.hpp"
#include "opkit/toolbox.hpp"

namespace opkit::install {

using Content = std::optional<std::string>;  ///< Nothing for a file that does not exist.

/// One file of the workspace, as it is and as it is to be.
struct Change {
  std::string path;    ///< Relative to the workspace.
  std::string target;  ///< With links followed.
  Content before;
  Content after;
  std::string backup;  ///< Where `before` was saved.

  [[nodiscard]] bool is_needed() const { return before != after; }
  /// "added", "modified" or "deleted".
  [[nodiscard]] std::string_view kind() const;
};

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
};

Result<Installation> install_in(const Host& host, const Toolbox& toolbox, const Options& options);
/// Needs no manifest, so that it works after that has gone or broken.
Result<Installation> uninstall_from(const Host& host, const Toolbox& toolbox, const Options& options);

}  // namespace opkit::install
