#include "sandbox/policy/callers_paths.hpp"

#include <algorithm>
#include <map>

#include "core/base/files.hpp"
#include "core/base/scanning.hpp"

namespace opkit {
namespace {

using LinkTargets = std::map<std::string, std::string>;

class LinkFinder {
 public:
  explicit LinkFinder(Policy& policy) : policy_(policy) {}

  // A path may be the whole text, or follow an option or a space in it, as in -I/src or a script.
  void search(std::string_view text) {
    constexpr std::string_view separators = " \t\n\"'`:;,=()<>|&";
    if (text.starts_with('/') && text.find_first_of(separators) != std::string_view::npos) follow(text);
    for (auto start = text.find('/'); start != std::string_view::npos;) {
      const auto end = text.find_first_of(separators, start);
      follow(text.substr(start, end - start));
      start = text.find('/', end);
    }
  }

 private:
  void follow(std::string_view path) {
    if (policy_.access_to(path) != Access::hidden || is_within(path, "/dev") || is_within(path, "/proc"))
      return;
    LinkTargets passed;
    std::string here = "/";
    for (const auto name : split(path, '/')) {
      std::string next = normal_path(join_path(here, name));
      const std::string& target = where_it_leads(next);
      if (target.empty()) break;
      if (target != next && policy_.access_to(next) == Access::hidden)
        passed.emplace(std::move(next), target);
      here = target;
      if (policy_.access_to(here) != Access::hidden) break;
    }
    if (passed.empty() || (policy_.access_to(here) == Access::hidden && !is_within(policy_.workspace, here)))
      return;
    for (const auto& [link, target] : passed) add_link(link, target);
  }

  // Empty where nothing is there. Bounded, since a long script is full of slashes.
  const std::string& where_it_leads(const std::string& path) {
    constexpr std::size_t most_looks = 1000;
    const auto [known, is_new] = targets_.try_emplace(path);
    if (!is_new || targets_.size() > most_looks) return known->second;
    if (const auto status = link_status_of(path))
      known->second = S_ISLNK(status->st_mode) ? real_path(path).value_or("") : path;
    return known->second;
  }

  // The view's other names that pass through this link must now be found where it leads.
  void add_link(const std::string& link, const std::string& target) {
    if (!policy_.links.emplace(link, target).second) return;
    LinkTargets moved;
    for (const auto& [name, real] : policy_.links) {
      if (name == link || !is_within(name, link)) continue;
      if (std::string place = join_path(target, relative_to(name, link)); place != real) moved[place] = real;
    }
    policy_.links.merge(moved);
  }

  Policy& policy_;
  LinkTargets targets_;
};

}  // namespace

std::string callers_cwd(const Context& context, const std::string& cwd) {
  const std::string spelled = context.variable("PWD");
  const bool is_it = spelled != cwd && spelled.starts_with('/') && spelled == normal_path(spelled) &&
                     real_path(spelled) == cwd;
  return is_it ? spelled : cwd;
}

void show_callers_links(Launch& launch) {
  LinkFinder finder(launch.policy);
  for (const auto& [name, value] : launch.environment) finder.search(value);
  for (const auto& word : launch.argv) finder.search(word);
}

}  // namespace opkit
