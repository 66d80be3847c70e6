#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "call/settings.hpp"
#include "core/base/text.hpp"

// opkit's command line as an evaluation needs it. The front end supplies it, so that a model meets the real
// one.
namespace opkit::eval {

inline constexpr std::string_view command_tool = "opkit";
inline constexpr std::string_view skill_tool = "_skill";
inline constexpr auto offered_commands =
    std::to_array<std::string_view>({"help", "list", "describe", "run", "output"});

/// The words after "opkit", quoted as for a POSIX shell. Nothing is expanded, and what only a shell could do,
/// such as a pipe, is `invalid`.
Result<Strings> command_words(std::string_view line);

using CallOp = std::function<CallResult(std::string_view op, const Json& arguments, const CallSettings&)>;

/// What a line asks for.
struct Intent {
  std::string name;        ///< An op, or a command that is not offered.
  Json arguments;          ///< As typed.
  bool rehearsal = false;  ///< A dry run or a preview.
  bool detached = false;   ///< A job, whose outcome is not the call's.
  bool garbled = false;    ///< The line has a mistake, so `arguments` may not be what was meant.
};

/// `words` are those after "opkit".
struct CommandLines {
  /// Runs nothing. Gives nothing for a line that only looks things up, such as `list`.
  std::function<std::optional<Intent>(const Strings& words)> read;
  std::function<CallResult(const Strings& words, const CallOp& call, const CallSettings&)> run;
};

}  // namespace opkit::eval
