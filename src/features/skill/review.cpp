#include "features/skill/review.hpp"

#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/op/names.hpp"
#include "features/skill/folder.hpp"
#include "features/skill/host_rules.hpp"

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

bool is_yaml(const std::string& text) {
  try {
    YAML::Load(text);
    return true;
  } catch (const YAML::Exception&) {
    return false;
  }
}

class SkillReviewer {
 public:
  SkillReviewer(const std::string& workspace, const std::string& folder, const HostRules& rules,
                Review& review)
      : folder_(join_path(workspace, folder)),
        file_(join_path(folder, main_file)),
        rules_(&rules),
        review_(&review) {}

  void run() {
    const auto saved = read_text(join_path(folder_, main_file));
    if (!saved) return error(1, saved.error().message);
    const std::string_view text = *saved;
    if (!is_utf8(text)) return error(1, "it is not UTF-8 text");
    const bool opens = find_fence(text, 0) == 0;
    const auto end = opens ? find_fence(text, 1) : 0;
    if (end == std::string_view::npos) return error(1, "the front matter needs a closing line of ---");
    if (end > max_front_matter) return error(1, "the front matter is longer than 64 KiB");
    if (opens) {
      check_front_matter(std::string(text.substr(0, end)));
    } else {
      flaw(Flaw::no_front_matter, 1, "it must start with front matter between lines of ---");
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

  [[nodiscard]] bool tolerates(Flaw kind) const { return std::ranges::count(rules_->tolerated, kind) > 0; }
  void flaw(Flaw kind, int line, std::string_view message) {
    if (!tolerates(kind)) return error(line, message);
    warn(line, fmt::format("{} loads it, but for other hosts {}", rules_->host, message));
  }

  void check_front_matter(const std::string& text) {
    try {
      check_fields(YAML::Load(is_yaml(text) ? text : with_quotes(text)));
    } catch (const YAML::Exception& wrong) {
      error(wrong.mark.line + 1, fmt::format("the front matter is not YAML: {}", wrong.msg));
    }
  }

  // Several hosts take a value that is no YAML as the text of its line.
  std::string with_quotes(std::string_view text) {
    static const RE2 bare(R"(([\w-]+):\s+(\[.*\][^,]*|[^\s"'\[{|>].*:(?:\s.*)?))");
    std::string mended;
    for (int number = 1; !text.empty(); ++number) {
      std::string line(take_until(text, '\n'));
      std::string key;
      std::string value;
      if (RE2::FullMatch(line, bare, &key, &value) && !is_yaml(line)) {
        flaw(value.starts_with('[') ? Flaw::bare_brackets : Flaw::bare_colon, number,
             fmt::format("the front matter is not YAML: put the value of {} in quotes", in_quotes(key)));
        RE2::GlobalReplace(&value, "'", "''");
        line = fmt::format("{}: '{}'", key, value);
      }
      mended += line + '\n';
    }
    return mended;
  }

  void check_fields(const YAML::Node& fields) {
    if (!fields.IsMap() && !fields.IsNull())
      return error(2, "the front matter needs a name and a description");
    std::set<std::string> seen;
    for (const auto& field : fields) {
      const std::string key = field.first.Scalar();
      const int line = field.first.Mark().line + 1;
      if (!seen.insert(key).second)
        flaw(Flaw::repeated_key, line, in_quotes(key) + " must not be given twice");
      check_field(key, field.second, line);
    }
    if (!seen.contains("name") && !tolerates(Flaw::no_name)) error(1, "it needs a name");
    if (!seen.contains("description"))
      flaw(Flaw::no_description, 1, "it needs a description: what it does and when to use it");
  }

  void check_field(const std::string& key, const YAML::Node& value, int line) {
    const auto holds_text = [](const auto& entry) { return entry.second.IsScalar(); };
    if (key == "name") {
      check_name(value.Scalar(), line);
    } else if (key == "description" || key == "compatibility") {
      const auto most = key == "description" ? max_description : max_compatibility;
      const std::string rule = fmt::format("{} must be text of 1 to {} characters", key, most);
      const bool blank = trim(value.Scalar()).empty();
      if (blank && key == "description") {
        flaw(Flaw::no_description, line, rule);
      } else if (blank || count_characters(value.Scalar()) > most) {
        flaw(Flaw::long_field, line, rule);
      }
    } else if (key == "metadata") {
      if (!value.IsMap() || !std::all_of(value.begin(), value.end(), holds_text)) {
        warn(line, "metadata should map strings to strings");
      }
    } else if (std::ranges::count(known_fields, key) == 0) {
      check_other_key(key, line);
    } else if (!value.IsScalar() && rules_->host.empty()) {
      warn(line, key + " should be one string");
    }
  }

  // A host obeys its keys only at the top level, so moving one would switch it off.
  void check_other_key(const std::string& key, int line) {
    if (std::ranges::count(rules_->keys, key) > 0) return;
    const std::string name = in_quotes(key);
    if (rules_->host.empty()) {
      return warn(line,
                  fmt::format("{} is not in the format, and validators refuse it; {}", name,
                              is_hosts_key(key) ? "only some hosts obey it" : "move it below metadata"));
    }
    if (is_hosts_key(key))
      return warn(line, fmt::format("{} is another host's key, not {}'s", name, rules_->host));
    Strings known(known_fields.begin(), known_fields.end());
    known.insert(known.end(), rules_->keys.begin(), rules_->keys.end());
    if (const auto meant = nearest_name(key, known))
      warn(line, fmt::format("{} ignores {}; did you mean {}?", rules_->host, name, in_quotes(*meant)));
  }

  void check_name(const std::string& name, int line) {
    if (name.empty() || name != skill_name(name)) {
      Flaw kind = count_characters(name) > max_name ? Flaw::long_name : Flaw::odd_name;
      if (name.empty()) kind = Flaw::no_name;
      flaw(kind, line,
           fmt::format("the name {} must be 1 to {} lower-case letters and digits, with single hyphens "
                       "between them",
                       in_quotes(name), max_name));
    } else if (name != opkit::name_of(folder_)) {
      flaw(Flaw::odd_name, line, fmt::format("the name {} must be that of its folder", in_quotes(name)));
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
  const HostRules* rules_;
  Review* review_;
};

}  // namespace

Review review_skills(const std::string& workspace) {
  Review review;
  std::map<std::optional<std::string>, std::string_view> first_roots;
  for (const auto root : roots) {
    for (const auto& folder : skill_folders(workspace, root)) {
      // A skill that links put in several roots must suit each host. The format's rules cover them all.
      const auto [first, is_new] = first_roots.emplace(real_path(join_path(workspace, folder)), root);
      if (!is_new && (first->second == root || rules_for(first->second).host.empty())) continue;
      SkillReviewer(workspace, folder, rules_for(root), review).run();
    }
  }
  review.skills = first_roots.size();
  return review;
}

}  // namespace opkit::skill
