#pragma once

#include <string>
#include <vector>

#include "features/changes/history.hpp"

namespace opkit {

enum class Restoring : std::uint8_t {
  remove,
  make,      ///< A folder, a link or a pipe.
  mode,      ///< What is there stays.
  copy,      ///< From `source`, to a new file.
  link,      ///< The file `source` itself, where that can be had; else a copy.
  in_place,  ///< From `source`, into the file that is there.
};

struct UndoStep {
  std::string path;
  Restoring how = Restoring::remove;
  FoundPath now;
  PathState target;
  Worth worth = Worth::source;
  std::string source;
  bool keeps_time = false;  ///< It gets the target's time of modification, and not the present one.
};

struct UndoPlan {
  std::vector<UndoStep> steps;  ///< In the order in which to take them.
  Strings stale;                ///< If there is any, no step may be taken.
  Strings unsaved;              ///< Sources and git's files that cannot be brought back.
  Strings unsaved_ignored;
  Strings filled_folders;  ///< The calls added them, and others have put more into them.
};

/// Looks at every path, and changes none.
Result<UndoPlan> plan_undo(History& history, ExactPaths& disk);

}  // namespace opkit
