#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.hpp"
#include "features/trace/shell.hpp"
#include "features/trace/transcript.hpp"

// Finds what went wrong in a recorded call, and drafts an op that would avoid it.
namespace opkit::trace {

inline constexpr std::uint64_t flood_bytes = 16 * kib;

enum class Kind : std::uint8_t { benign_error, hang, flood, hidden_exit };

struct KindWords {
  std::string_view name;
  std::string_view title;
};

/// In the order of `Kind`.
inline constexpr std::array<KindWords, 4> kind_words{{{"benign_error", "Benign result logged as an error"},
                                                      {"hang", "Hang"},
                                                      {"flood", "Flood"},
                                                      {"hidden_exit", "Exit code hidden by a pipe"}}};

/// Something to fix in one call. It points into the call's stages.
struct Symptom {
  Kind kind;
  const Stage* stage = nullptr;  ///< The command at fault; null for a tool that is no shell.
  std::string_view meaning;      ///< For a benign error: the outcome that it should have had.
  std::string_view phrase;       ///< For a benign error that shares its exit code with real failures.
  std::uint64_t severity = 0;    ///< The highest makes the example.
};

/// The stage that a script is about: the first that does more than prepare.
const Stage* main_stage(const std::vector<Stage>& stages);

std::vector<Symptom> diagnose(const Call& call, const std::vector<Stage>& stages);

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
