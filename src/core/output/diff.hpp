#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.hpp"
#include "core/output/masker.hpp"

namespace opkit {

struct DiffLine {
  char mark;              ///< '-' for a removed line, '+' for an added one, else ' '.
  std::string_view text;  ///< With its line end, if it has one.
};

/// Changed lines, and the unchanged ones around them.
struct Hunk {
  std::size_t old_start = 0;  ///< The number of lines before it in the old text.
  std::size_t new_start = 0;
  std::vector<DiffLine> lines;
};

/// The hunks point into the two texts. Memory is linear and time is bounded: where the shortest diff would
/// take too long to find, the answer is a longer one that is still right.
std::vector<Hunk> find_hunks(std::string_view before, std::string_view after, std::size_t context);

/// The hunks in unified format, with three lines of context and no file names.
std::string unified_diff(std::string_view before, std::string_view after);

inline constexpr std::size_t max_diffed_size = 4 * mib;

struct FileVersion {
  mode_t mode = 0;  ///< Type and permissions; 0 where there is no such file.
  /// A file's bytes or a link's target. Unset for a file that could not be read, or is too large to diff.
  std::optional<std::string> content;
};

/// One changed file as UTF-8 text: a line for a link, a changed mode, a binary or an oversized file, and a
/// unified diff for text. Secrets are masked in the name and on both sides.
std::string file_diff(std::string_view name, const FileVersion& before, const FileVersion& after,
                      const Masker& masker);

}  // namespace opkit
