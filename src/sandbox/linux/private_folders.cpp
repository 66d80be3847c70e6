#include "sandbox/linux/private_folders.hpp"

#include <algorithm>
#include <set>

namespace opkit {
namespace {

using bare::NodeKind;

bool is_in_a_variable(const Policy& policy, const std::string& path) {
  return std::ranges::any_of(policy.basic_variables,
                             [&](const auto& variable) { return contains(variable.second, path); });
}

// The user's store then gives way to a link to the private one.
bool is_replaced(const Policy& policy, const Layer& layer) {
  return layer.must_be_written && is_within(layer.folder, policy.home) &&
         !is_in_a_variable(policy, layer.upper);
}

// Gradle finds its own store by the home, and is told where the user's is. The two cannot have one name.
bool may_name_home(const Policy& policy) {
  return policy.home.size() > 1 && policy.home != "/tmp" && policy.access_to(policy.home) == Access::hidden &&
         std::ranges::none_of(policy.layers, [&](const Layer& layer) {
           return is_replaced(policy, layer) && is_in_a_variable(policy, layer.folder);
         });
}

class PrivateFolders {
 public:
  PrivateFolders(const Policy& policy, const std::string& own_folders, Layout& layout)
      : policy_(policy), own_folders_(own_folders), layout_(layout), paths_(*layout.paths) {}

  void name() {
    if (policy_.access_to("/tmp") == Access::hidden) own_names_["/tmp"] = "tmp";
    if (policy_.access_to("/var/tmp") == Access::hidden) own_names_["/var/tmp"] = "var-tmp";
    if (policy_.access_to("/dev/shm") == Access::hidden) own_names_["/dev/shm"] = "shm";
    if (may_name_home(policy_)) own_names_[policy_.home] = "home";
    for (const auto& [name, own_name] : own_names_)
      std::ranges::replace(layout_.scratch_folders, join_path(own_folders_, own_name), name);
    const std::set<std::string> shown = shown_paths();
    for (const auto& path : shown) {
      keep(path);
      if (own_names_.contains(path)) paths_.mount(path, join_path(own_folders_, own_names_[path]));
    }
    if (shown.contains(own_folders_)) paths_.seal(own_folders_);
    layout_.temp = paths_.as_seen(layout_.temp);
    layout_.home = paths_.as_seen(layout_.home);
    if (own_names_.contains(policy_.home)) offer_in_home();
    for (const auto& [path, target] : policy_.links) offer(NodeKind::link, path, target);
  }

 private:
  // A folder sorts before what it holds.
  [[nodiscard]] std::set<std::string> shown_paths() const {
    std::set<std::string> shown(layout_.scratch_folders.begin(), layout_.scratch_folders.end());
    // A fresh sandbox's folders may lie in the host's /tmp, and one of them be known by that path.
    if (policy_.lasting.empty() &&
        std::ranges::any_of(shown, [&](const auto& folder) { return is_within(folder, own_folders_); }))
      shown.insert(own_folders_);
    for (const auto& [path, access] : policy_.paths) {
      if (access != Access::hidden) shown.insert(path);
    }
    for (const auto& layer : policy_.layers) {
      if (own_names_.contains(policy_.home) && is_replaced(policy_, layer)) shown.erase(layer.folder);
    }
    return shown;
  }

  // A listing and a walk need the folders that lead to it, and an entry in its place.
  void keep(const std::string& path) {
    if (!paths_.moves(path)) return;
    const auto status = link_status_of(path);
    if (status) seal_way_to(path);
    paths_.keep(path);
    std::string way(parent_of(path));
    while (!status && !is_folder(way)) way = std::string(parent_of(way));
    add_folder(way);
    if (status && path != own_folders_)
      add(S_ISDIR(status->st_mode) ? NodeKind::folder : NodeKind::file, path);
  }

  // As at the full level, a write to `../file` then fails and does not vanish.
  void seal_way_to(const std::string& path) {
    const std::size_t name_at = rule_above(own_names_, path)->first.size() + 1;
    const auto end = path.find('/', name_at);
    if (end != std::string::npos && path[name_at] != '.') paths_.seal(path.substr(0, end));
  }

  void offer_in_home() {
    for (const auto& [name, text] : policy_.home_files)
      offer(NodeKind::file, join_path(policy_.home, name), home_file_text(text, layout_));
    if (!policy_.cache.empty()) offer(NodeKind::link, policy_.home + "/.cache", policy_.cache);
    for (const auto& layer : policy_.layers) {
      if (is_replaced(policy_, layer)) offer(NodeKind::link, layer.folder, layer.upper);
    }
  }

  // These are conveniences, and give way to whatever already has the name.
  void offer(NodeKind kind, const std::string& path, const std::string& text) {
    if (!paths_.moves(path) || own_names_.contains(path) || made_.contains(path)) return;
    if (const auto* above = rule_above(made_, path); above != nullptr && above->second != NodeKind::folder)
      return;
    add_folder(parent_of(path));
    add(kind, path, text);
  }

  void add_folder(std::string_view path) {
    if (own_names_.contains(path) || made_.contains(path) || rule_above(own_names_, path) == nullptr) return;
    add_folder(parent_of(path));
    add(NodeKind::folder, std::string(path));
  }

  void add(NodeKind kind, const std::string& path, const std::string& text = {}) {
    const auto& [name, own_name] = *rule_above(own_names_, path);
    made_.emplace(path, kind);
    layout_.furniture.push_back({kind, own_name + path.substr(name.size()), text});
  }

  const Policy& policy_;
  const std::string& own_folders_;
  Layout& layout_;
  PathMap& paths_;
  std::map<std::string, std::string, std::less<>> own_names_;  // By the name that the command uses.
  std::map<std::string, NodeKind, std::less<>> made_;
};

}  // namespace

void name_private_folders(const Policy& policy, const std::string& own_folders, Layout& layout) {
  layout.paths = std::make_shared<PathMap>();
  PrivateFolders(policy, own_folders, layout).name();
}

}  // namespace opkit
