#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "features/trace/diagnose.hpp"

namespace opkit::trace {

/// What an op is drafted from. Its text is as recorded.
struct Problem {
  Kind kind = Kind::hang;
  std::string command;      ///< The name of the command or tool.
  std::vector<Word> words;  ///< None where the program is not known, or its line is too long to quote.
  std::optional<int> exit_code;
  std::string_view meaning;
  std::string_view phrase;
};

/// An `[op.NAME]` table that loads, without secrets. Its name is added to `taken`.
std::string mending_op(const Problem& problem, std::set<std::string>& taken);

}  // namespace opkit::trace
