#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Enough of the shell's grammar to say which programs a script runs. Nothing is expanded or run.
namespace opkit::trace {

/// What shows that a command of a script was run, from the least to the most demanding.
enum class Proof : std::uint8_t {
  none_needed,
  no_cd_failed,
  script_succeeded,
  impossible,  ///< As after `||`, or in the body of an `if`.
};

/// That of `timeout`, which Codex uses too.
inline constexpr int timeout_exit_code = 124;

struct Word {
  std::string text;      ///< Without its quotes.
  bool expands = false;  ///< It has a variable, a substitution or a glob.
};

/// A program and its arguments, without redirections, assignments and wrappers such as `timeout`.
struct Stage {
  std::vector<Word> words;  ///< Never empty.
  bool piped = false;       ///< Its output goes to the next stage.
  bool ends_group = false;  ///< The pipe takes the output of the whole group or loop that it ends.
  std::string_view after;   ///< The operator before it, such as `||`; `(` at the start of any group.
  Proof proof = Proof::none_needed;
  std::optional<Word> input;  ///< Its standard input, where the script spells that out.

  /// Without its folder.
  [[nodiscard]] std::string_view program() const;
  [[nodiscard]] bool has(std::string_view word) const;
  /// The program and its subcommand or task, as in "git log", "gh pr view" or "npm run lint".
  [[nodiscard]] std::string name() const;
};

/// The stages of the script's first 16 KiB, in order.
std::vector<Stage> parse_script(std::string_view script);

inline constexpr std::string_view substitution = "$(";

/// The stages of the whole script. Each substitution comes as a stage of two words: `substitution`, and the
/// script inside.
std::vector<Stage> parse_whole_script(std::string_view script);

/// SCRIPT where `command` is just `bash -c SCRIPT` or the like; else `command`.
std::string inner_script(std::string command);

}  // namespace opkit::trace
