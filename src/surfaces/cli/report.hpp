#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "opkit/call.hpp"
#include "surfaces/cli/parse.hpp"

namespace opkit::cli {

enum class ExitStyle : std::uint8_t {
  outcome,  ///< By the outcome table.
  wrapper,  ///< Like `timeout` and `env`: the command's own code, or 124 to 127, or 128 plus a signal.
};

/// The program whose command line this is: opkit, or one built on the library.
struct Speaker {
  std::string name = "opkit";
  /// Built on the library: `--json` gives bare data, and there are neither jobs nor `-C`.
  bool embeds = false;
  std::string version;  ///< Empty for opkit's own.
};

/// What `--json` gives for a failure, where the speaker embeds.
std::string error_line(const CallResult& result);

/// What a command has to say.
struct Report {
  CallResult result;
  std::string text;         ///< The stdout of plain mode. It is made printable when it is written.
  std::optional<int> done;  ///< The exit code of a command that has had stdout to itself.

  /// A command's own report: `data` for `--json`, `text` for a person.
  static Report of(Json data, std::string text, Outcome outcome = Outcome::ok);
};

/// Writes the report in the mode that the line asks for, and gives the exit code. Nothing else writes
/// results.
int deliver(const Report& report, const CommandLine& line, ExitStyle style, const Speaker& speaker = {});

}  // namespace opkit::cli
