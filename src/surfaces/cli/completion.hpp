#pragma once

#include <string>
#include <string_view>

#include "surfaces/cli/command.hpp"

namespace opkit::cli {

/// What may stand at the end of `typed`, a command line as a shell's user has it so far.
///
/// The first line is `KIND<tab>WORD`, with the word being typed. The kind `words` is followed by lines of
/// `WORD<tab>DESCRIPTION`; the shell itself finds `files`, `folders` and `programs`.
std::string completions(Invocation& invocation, std::string_view typed);

struct ShellScript {
  std::string_view shell;
  std::string_view text;
};

/// The scripts by which the shells ask for `completions`.
std::span<const ShellScript> completion_scripts();

}  // namespace opkit::cli
