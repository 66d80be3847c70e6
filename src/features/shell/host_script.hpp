#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "features/shell/shell.hpp"

// Claude Code and Gemini CLI wrap the model's command in a script that uses files of theirs. Those are out of
// a command's sight, so descriptors stand in for them.
namespace opkit::shell {

struct HostScript {
  enum class Report : std::uint8_t { folder, processes };

  std::string command;   ///< As the model typed it.
  std::string snapshot;  ///< The file with the user's functions and aliases, if there is one.
  std::string prelude;   ///< What runs between that and `body`.
  std::string body;      ///< The command in its wrapping, up to the name of the report's file.
  std::string ending;    ///< What follows that name.
  Report report = Report::folder;
  std::string report_file;  ///< Where the host looks for what the script has found out.
};

/// Nothing where `text` does not have the form that the host's shell tool is known to send.
std::optional<HostScript> read_host_script(std::string_view host, std::string_view text);

/// Has the call run the whole script, and passes its report on.
void frame_call(const HostScript& script, ShellCall& call);

/// Tells a host that keeps the current folder between calls to go on in `folder`. False for any other.
bool lead_back(const HostScript& script, const std::string& folder);

}  // namespace opkit::shell
