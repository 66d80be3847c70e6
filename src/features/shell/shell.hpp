#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "call/settings.hpp"
#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "opkit/toolbox.hpp"
#include "sandbox/policy/advice.hpp"

namespace opkit::shell {

inline constexpr const char* op_name = shell_op_name;

struct ShellCall;

/// One command line, as an agent's shell tool hands it over.
struct Line {
  std::optional<std::string> text;  ///< Unset: the shell reads its commands from standard input.
  std::string host;   ///< The agent host that reads the output. Empty where a person or a program does.
  std::string shell;  ///< The bash or zsh to run. Empty: the user's.
  /// Puts the host's own script around the line.
  std::function<void(ShellCall&)> frame;
};

enum class Dialect : std::uint8_t { bash, zsh };

/// The call that a line becomes. Each part of the shell adds to it before it runs.
struct ShellCall {
  const Toolbox& toolbox;
  const Context& context;
  const Line& line;
  Dialect dialect;
  Strings argv;
  Op op;                 ///< `env` adds variables, and `grants` paths. The standing grants join later.
  CallSettings options;  ///< Wrap `on_output` to filter the output.
  /// Run in order once the shell has ended, before the result is recorded and the caller is answered.
  /// Processes in the background may outlast them, but not `run_line`.
  std::vector<std::function<void(CallResult&)>> finishers;
};

/// Runs the line unchanged, in the shared sandbox and with the standing grants.
CallResult run_line(const Toolbox& toolbox, const Line& line, CallSettings options);

}  // namespace opkit::shell
