#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"

// Splits shell scripts into tokens. Nothing is expanded or run, and any text is accepted.
namespace opkit {

struct ShellToken {
  enum class Kind : std::uint8_t { word, separator, redirection };

  Kind kind = Kind::word;
  /// Such as `&&`, a newline or `<<`. That of a redirection points into the script.
  std::string_view sign;
  /// Without its quotes. Of a redirection: its target, or the body of its here-document.
  std::string text;
  bool expands = false;   ///< `text` has a variable, a substitution or a glob.
  Strings substitutions;  ///< The script inside each of them.
  std::size_t end = 0;    ///< The offset after it in the script.
};

/// Comments are left out.
std::vector<ShellToken> shell_tokens(std::string_view script);

/// `argv` itself, and the words of each command in whatever could be a script within it. None is empty.
std::vector<Strings> simple_commands(const Strings& argv);

}  // namespace opkit
