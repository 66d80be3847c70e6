#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "features/skill/skill.hpp"

// Skills on disk. Paths are relative to the workspace.
namespace opkit::skill {

/// Where hosts look for a project's skills. Most of them read the first.
inline constexpr auto roots =
    std::to_array<std::string_view>({".agents/skills", ".claude/skills", ".codex/skills", ".cursor/skills",
                                     ".gemini/skills", ".github/skills", ".opencode/skills"});

inline constexpr std::size_t max_file_bytes = std::size_t{16} << 20U;

struct FileChange {
  std::string path;
  std::string_view change;  ///< `added`, `modified` or `deleted`.
  std::string content;
};

/// A file's text, whatever an editor or git has done to its start and its line ends.
Result<std::string> read_text(const std::string& path);

/// The folders in `root` that hold a SKILL.md, sorted.
Strings skill_folders(const std::string& workspace, std::string_view root);

/// What would bring the skill up to date: in the first root, and in each other one that has a generated copy.
/// Generated files that it no longer has, also under an earlier name, go. A file in the way that was not
/// generated, or a folder that leads out of the workspace, is `denied`.
Result<std::vector<FileChange>> plan_changes(const std::string& workspace, const Skill& skill);

/// The same for one root.
Result<std::vector<FileChange>> plan_root(const std::string& workspace, std::string_view root,
                                          const Skill& skill);

Result<void> apply_changes(const std::string& workspace, const std::vector<FileChange>& changes);

}  // namespace opkit::skill
