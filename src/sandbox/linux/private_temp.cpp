#include "sandbox/linux/private_temp.hpp"

#include <algorithm>
#include <set>

namespace opkit {
namespace {

using bare::NodeKind;

// Puts into one own folder what a listing and a walk need to find the host's entries there.
class Scaffold {
 public:
  Scaffold(std::string name, std::string own_name, Layout& layout)
      : name_(std::move(name)), own_name_(std::move(own_name)), layout_(layout) {}

  // A folder must come before what it holds.
  void keep(const std::string& path, bool is_listed = true) {
    if (!is_within(path, name_)) return;
    const bool is_covered = !layout_.paths->moves(path);
    const auto status = is_covered ? std::nullopt : link_status_of(path);
    if (status) seal_way_to(path);
    layout_.paths->keep(path);
    if (is_covered) return;
    std::string way(parent_of(path));
    while (!status && !is_folder(way)) way = std::string(parent_of(way));
    add_folder(way);
    if (status && is_listed) add(S_ISDIR(status->st_mode) ? NodeKind::folder : NodeKind::file, path, "");
  }

  void link(const std::string& path, const std::string& target) {
    if (!is_within(path, name_) || !layout_.paths->moves(path) || made_.contains(path)) return;
    if (const auto* above = rule_above(made_, path); above != nullptr && above->second != NodeKind::folder)
      return;
    add_folder(parent_of(path));
    add(NodeKind::link, path, target);
  }

 private:
  // As at the full level, a write to `../file` then fails and does not vanish.
  void seal_way_to(const std::string& path) {
    const auto end = path.find('/', name_.size() + 1);
    if (end != std::string::npos && path[name_.size() + 1] != '.') layout_.paths->seal(path.substr(0, end));
  }

  void add_folder(std::string_view path) {
    if (path.size() <= name_.size() || made_.contains(path)) return;
    add_folder(parent_of(path));
    add(NodeKind::folder, std::string(path), "");
  }

  void add(NodeKind kind, const std::string& path, const std::string& text) {
    made_.emplace(path, kind);
    layout_.furniture.push_back({kind, own_name_ + path.substr(name_.size()), text});
  }

  std::string name_;
  std::string own_name_;
  Layout& layout_;
  std::map<std::string, NodeKind, std::less<>> made_;
};

}  // namespace

void name_private_folders(const Policy& policy, const std::string& own_folders, Layout& layout) {
  layout.paths = std::make_shared<PathMap>();
  std::vector<Scaffold> scaffolds;
  for (const auto& [name, own_name] : {std::pair("/tmp", "tmp"), std::pair("/dev/shm", "shm")}) {
    if (policy.access_to(name) != Access::hidden) continue;  // The host's is granted.
    const std::string folder = join_path(own_folders, own_name);
    layout.paths->mount(name, folder);
    std::ranges::replace(layout.scratch_folders, folder, std::string(name));
    scaffolds.emplace_back(name, own_name, layout);
  }
  layout.temp = layout.paths->as_seen(layout.temp);

  std::set<std::string> kept(layout.scratch_folders.begin(), layout.scratch_folders.end());
  std::erase_if(kept, [](const auto& folder) { return folder == "/tmp" || folder == "/dev/shm"; });
  for (const auto& [path, access] : policy.paths) {
    if (access != Access::hidden) kept.insert(path);
  }
  const auto meets_var = [](const auto& path) {
    return is_within(path, "/var/tmp") || is_within("/var/tmp", path);
  };
  if (layout.temp == "/tmp" && std::ranges::none_of(kept, meets_var) && !meets_var(own_folders))
    layout.paths->add_alias("/var/tmp", "/tmp");

  // A fresh sandbox's own folders may lie in the host's /tmp, and its home is known by that path.
  const bool is_fresh = policy.lasting.empty();
  for (auto& scaffold : scaffolds) {
    if (is_fresh) scaffold.keep(own_folders, false);
    for (const auto& path : kept) scaffold.keep(path);
    for (const auto& [path, target] : policy.links) scaffold.link(path, target);
  }
  if (is_fresh) layout.paths->seal(own_folders);
}

}  // namespace opkit
