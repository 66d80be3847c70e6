#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/units.hpp"
#include "core/store/context.hpp"

namespace opkit::install {

inline constexpr std::size_t max_config_size = 4 * mib;

using Content = std::optional<std::string>;  ///< Nothing for a file that does not exist.

/// One file of the workspace, as it is and as it is to be.
struct Change {
  std::string path;    ///< Relative to the workspace.
  std::string target;  ///< With links followed.
  Content before;
  Content after;
  std::string backup;  ///< Where `before` was saved.

  [[nodiscard]] bool is_needed() const { return before != after; }
  /// "added", "modified" or "deleted".
  [[nodiscard]] std::string_view kind() const;
};

/// The file as it is, with no change yet. A link that leads out of the workspace is `denied`.
Result<Change> begin_change(const Context& context, const std::string& path);

/// Saves the old content in the state folder, then writes the new one under the file's own mode.
Result<void> apply_change(const Context& context, Change& change);

/// Whether `text` holds no setting and no comment, beside those of a `new_file`.
bool is_bare(const std::string& text, std::string_view new_file);

std::string without_space(std::string text);

}  // namespace opkit::install
