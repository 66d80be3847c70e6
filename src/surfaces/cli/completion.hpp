#pragma once

#include <string>
#include <string_view>

#include "surfaces/cli/command.hpp"

namespace opkit::cli {

/// What may stand at the end of `typed`, a command line as a shell's user has it so far.
///
/// The first line is `KIND<tab>WORD`, with the word being typed. The kind `words` is followed by lines of
/// `WORD<tab>DESCRIPTION`; the shell itself finds `files`, `folders` and `programs`.
/// A program on the library gives its own `commands`, and its ops are commands too.
std::string completions(Invocation& invocation, std::string_view typed,
                        std::span<const CommandEntry> commands = command_table());

struct ShellScript {
  std::string_view shell;
  std::string_view text;
};

/// The scripts by which the shells ask for `completions`.
std::span<const ShellScript> completion_scripts();

/// What a program on the library runs in place of `opkit complete`. No op can have this name.
inline constexpr std::string_view program_completer = "_complete";

/// One of those scripts, for a program on the library.
Result<std::string> script_for_program(std::string_view script, const std::string& program);

}  // namespace opkit::cli
