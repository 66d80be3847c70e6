#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/base/text.hpp"
#include "opkit/toolbox.hpp"

// Commands such as `git push` that ops stand for. In the shell, their programs are links to the client.
namespace opkit::shell {

/// Beside the link of each program, the folder has one with this before each whole command.
inline constexpr char command_mark = '.';

/// The links that the workspace's ops need. None where the manifest cannot be read.
Strings stand_in_links(const Toolbox& toolbox);

/// How many of `words` spell the longest of `commands`; 0 where none does.
std::size_t spelled_length(const Strings& commands, const Strings& words);

/// What becomes of a typed command.
struct StandIn {
  std::shared_ptr<const Op>
      op;  ///< Null where the real program is to run, confined like the rest of the line.
  Json arguments;
  std::string remark;  ///< Then, what to say if it fails.
};

/// `words` start with the program. `folder` is unset where the current one is not in the workspace.
StandIn find_stand_in(const Toolbox& toolbox, const Strings& words, const std::optional<std::string>& folder);

}  // namespace opkit::shell
