#pragma once

#include <optional>
#include <string>

#include "core/base/text.hpp"
#include "core/op/definition.hpp"

// A list argument that is a program's own command line, held to the argument's `allow` rules.
namespace opkit {

struct CheckedWords {
  /// What the program gets. Each flag is spelled out, alone and with its value attached, so that a parser
  /// with other habits cannot read the words in another way.
  Strings words;
  Strings operands;
  std::optional<std::string> needs_approval;  ///< The first word that does.
};

/// A word that no rule allows is `denied`; the error names it, and what is allowed in its place.
Result<CheckedWords> check_words(const Argument& argument, const Strings& words);

/// Of all of the op's arguments that have rules. `values` have passed `validate`.
CheckedWords words_in(const Op& op, const Json& values);

bool may_need_approval(const Op& op);

/// In `allow`, `stands_for` and `remotes`. Patterns are compiled only by the second.
std::optional<Flaw> find_words_flaw(const Op& op);
std::optional<Flaw> find_word_pattern_flaw(const Op& op);

}  // namespace opkit
