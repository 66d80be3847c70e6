#pragma once

#include <cstdint>
#include <string_view>

namespace opkit {

/// How much a line's wording suggests that it explains a failure.
enum class Cause : std::uint8_t {
  none,
  faint,    ///< A warning, or a word such as "cannot".
  likely,   ///< "failed" or "error" in a sentence, or a place in a source file.
  verdict,  ///< A closing count or exit code: the cause lies above it.
  strong,   ///< A compiler's error, a failed test, a traceback.
};

/// The line without the times and tags that runners and loggers put before each one.
std::string_view message_of(std::string_view line);

Cause cause_of(std::string_view line);

/// Whether the line is labelled as a warning, and does not just have the word in a name or a sentence.
bool is_warning(std::string_view line);

/// Equal for lines that differ only in their numbers.
std::uint64_t shape_of(std::string_view line);

}  // namespace opkit
