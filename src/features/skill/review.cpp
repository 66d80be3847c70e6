#include "features/skill/review.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/op/names.hpp"
#include "features/skill/folder.hpp"

namespace opkit::skill {
namespace {

constexpr std::size_t max_compatibility = 500;
constexpr std::size_t max_front_matter = std::size_t{64} << 10U;
constexpr auto known_fields = std::to_array<std::string_view>(
    {"name", "description", "license", "compatibility", "metadata", "allowed-tools"});

// Where the first line of "---" starts, from `from` on.
std::size_t find_fence(std::string_view text, std::size_t from) {
  while (from < text.size()) {
    const auto end = std::min(text.find('\n', from), text.size());
    const auto line = text.substr(from, end - from);
    if (line.starts_with("---") && trim(line) == "---") return from;
    from = end + 1;
  }
  return std::string_view::npos;
}

class SkillReviewer {
 public:
  SkillReviewer(const std::string& workspace, const std::string& folder, Review& review)
      : folder_(join_path(workspace, folder)), file_(join_path(folder, main_file)), review_(&review) {}

  void run() {
    const auto saved = read_text(join_path(folder_, main_file));
    if (!saved) return error(1, saved.error().message);
    const std::string_view text = *saved;
    if (!is_utf8(text)) return error(1, "it is not UTF-8 text");
    const auto end = find_fence(text, 0) == 0 ? find_fence(text, 1) : std::string_view::npos;
    if (end == std::string_view::npos)
      return error(1, "it must start with front matter between lines of ---");
    if (end > max_front_matter) return error(1, "the front matter is longer than 64 KiB");
    try {
      check_fields(YAML::Load(std::string(text.substr(0, end))));
    } catch (const YAML::Exception& wrong) {
      error(wrong.mark.line + 1,
            fmt::format("the front matter is not YAML: {} (quote a value that holds ': ')", wrong.msg));
    }
    if (!is_short_enough(text.substr(end))) {
      warn(1, "the body is over 500 lines or about 5,000 tokens; move detail into references/");
    }
    check_links(text);
  }

 private:
  [[nodiscard]] std::string placed(int line, std::string_view message) const {
    return printable(fmt::format("{}:{}: {}", file_, std::max(line, 1), message));
  }
  void error(int line, std::string_view message) { review_->errors.push_back(placed(line, message)); }
  void warn(int line, std::string_view message) { review_->warnings.push_back(placed(line, message)); }

  void check_fields(const YAML::Node& fields) {
    if (!fields.IsMap()) return error(2, "the front matter needs a name and a description");
    std::set<std::string> seen;
    for (const auto& field : fields) {
      const std::string key = field.first.Scalar();
      const int line = field.first.Mark().line + 1;
      if (!seen.insert(key).second) error(line, in_quotes(key) + " is given twice");
      check_field(key, field.second, line);
    }
    // Claude Code alone does without it.
    if (!seen.contains("name") && !file_.starts_with(".claude/")) error(1, "it needs a name");
    if (!seen.contains("description")) error(1, "it needs a description: what it does and when to use it");
  }

  void check_field(const std::string& key, const YAML::Node& value, int line) {
    const auto holds_text = [](const auto& entry) { return entry.second.IsScalar(); };
    if (key == "name") {
      check_name(value.Scalar(), line);
    } else if (key == "description" || key == "compatibility") {
      const auto most = key == "description" ? max_description : max_compatibility;
      if (trim(value.Scalar()).empty() || count_characters(value.Scalar()) > most) {
        error(line, fmt::format("{} must be text of 1 to {} characters", key, most));
      }
    } else if (key == "metadata") {
      if (!value.IsMap() || !std::all_of(value.begin(), value.end(), holds_text)) {
        warn(line, "metadata should map strings to strings");
      }
    } else if (std::ranges::count(known_fields, key) == 0) {
      warn(line, in_quotes(key) + " is not in the format, and validators refuse it; move it below metadata");
    } else if (!value.IsScalar()) {
      warn(line, key + " should be one string");
    }
  }

  void check_name(const std::string& name, int line) {
    if (name.empty() || name != skill_name(name)) {
      error(line,
            fmt::format("the name {} must be 1 to {} lower-case letters and digits, with single hyphens "
                        "between them",
                        in_quotes(name), max_name));
    } else if (name != opkit::name_of(folder_)) {
      error(line, fmt::format("the name {} must be that of its folder", in_quotes(name)));
    }
  }

  // Only links into the format's own folders: any other may be part of an example.
  void check_links(std::string_view text) {
    int line = 1;
    for (auto at = text.find("]("); at != std::string_view::npos; at = text.find("](")) {
      line += static_cast<int>(std::ranges::count(text.substr(0, at), '\n'));
      text.remove_prefix(at + 2);
      auto target = text.substr(0, text.find_first_of(")]# \n"));
      if (target.starts_with("./")) target.remove_prefix(2);
      if (is_one_of(target.substr(0, target.find('/')), {"references", "scripts", "assets"}) &&
          !contains(target, "%") && !exists(join_path(folder_, target))) {
        warn(line, fmt::format("the link to {} leads nowhere", in_quotes(target)));
      }
    }
  }

  std::string folder_;
  std::string file_;
  Review* review_;
};

}  // namespace

Review review_skills(const std::string& workspace) {
  Review review;
  std::set<std::optional<std::string>> seen;
  for (const auto root : roots) {
    for (const auto& folder : skill_folders(workspace, root)) {
      if (!seen.insert(real_path(join_path(workspace, folder))).second) continue;
      ++review.skills;
      SkillReviewer(workspace, folder, review).run();
    }
  }
  return review;
}

}  // namespace opkit::skill
