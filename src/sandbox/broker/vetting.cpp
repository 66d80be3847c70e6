#include "sandbox/broker/vetting.hpp"

#include <algorithm>

#include "core/base/paths.hpp"
#include "sandbox/broker/capabilities.hpp"
#include "sandbox/policy/helper.hpp"

namespace opkit::broker {

namespace {

// git adds none, and the file is to hold only what the user or git put there.
bool adds_comment(std::string_view before, std::string_view after) {
  return std::ranges::any_of(split(after, '\n'), [&](std::string_view line) {
    return trim(line).find_first_of("#;") == 0 && !contains(before, line);
  });
}

}  // namespace

// git itself reads the text, so that no spelling means one thing here and another there.
std::optional<GitKeys> Vetting::keys_of(const std::string& settings) {
  if (settings == last_read_.first) return last_read_.second;
  const FullCapabilities for_helpers;
  const auto listed =
      run_helper(context_, {.argv = {"git", "config", "--file", "-", "--list", "--null"}, .input = settings});
  if (!listed || listed->exit_code != 0) return std::nullopt;
  last_read_ = {settings, parse_git_keys(listed->out)};
  return last_read_.second;
}

// One of the workspace's own: in a scratch folder, a command writes settings unchecked.
bool Vetting::is_protected_repository(const std::string& folder) const {
  const auto inside = within_git_folder(rules_, folder);
  return inside && (inside->starts_with("worktrees/") || inside->starts_with("modules/")) &&
         zone_of(rules_, folder) == Zone::granted;
}

bool Vetting::allows(Guard guard, const std::string& path, const std::string& before,
                     const std::string& after) {
  const std::string_view line =
      std::string_view(after).substr(0, after.size() - (after.ends_with('\n') ? 1 : 0));
  const bool is_one_line = line.find_first_of(std::string_view("\r\n\0", 3)) == std::string_view::npos;
  switch (guard) {
    case Guard::git_settings: {
      const auto earlier = keys_of(before);
      const auto later = keys_of(after);
      return earlier && later && is_harmless_change(*earlier, *later) && !adds_comment(before, after);
    }
    case Guard::git_pointer: {
      constexpr std::string_view prefix = "gitdir: ";
      if (!is_one_line || !line.starts_with(prefix) || path == join_path(rules_.workspace, ".git"))
        return false;
      // A link on the way could be pointed elsewhere later, so ".." may only come first.
      const std::string_view text = line.substr(prefix.size());
      const std::string target = normal_path(join_path(parent_of(path), text));
      const auto names = text.substr(std::min(text.find_first_not_of("./"), text.size()));
      return !contains(names, "..") && resolve_path(target) == target && is_protected_repository(target);
    }
    case Guard::common_pointer: {
      const std::string_view worktrees = parent_of(parent_of(path));
      return line == "../.." && name_of(worktrees) == "worktrees" && within_git_folder(rules_, worktrees);
    }
    case Guard::worktree_pointer: return is_one_line && line.ends_with("/.git");
    case Guard::none:
    case Guard::known_content: break;
  }
  return false;
}

}  // namespace opkit::broker
