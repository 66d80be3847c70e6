#include <set>

#include "sandbox/linux/landlock_rights.hpp"
#include "sandbox/linux/layout.hpp"

namespace opkit {
namespace {

using bare::MountKind;
using bare::NodeKind;

struct Place {
  MountKind kind;
  bool writable = false;
  bool folder = true;
  bool guards = false;
};

// The overlay file system splits its options at commas and colons.
std::string overlay_escaped(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    if (c == ',' || c == ':' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

class FullLayout {
 public:
  FullLayout(const Policy& policy, Layout& layout) : policy_(policy), layout_(layout) {}

  void build() {
    layout_.temp = "/tmp";
    layout_.home = policy_.home.size() > 1 ? policy_.home : "/tmp/home";
    layout_.rules.push_back({"/", landlock::reading});
    layout_.rules.push_back({"/dev", landlock::write_file | landlock::truncate});
    place_policy();

    for (const auto& folder : {layout_.temp, layout_.home, std::string("/dev/shm")}) place_scratch(folder);
    seal_scaffolding();
    for (const auto& node : common_nodes) nodes_.emplace(node.path, node.kind);
    for (const auto& [path, place] : places_) add_mount(path, place);
    add_links_and_files();
    for (const auto& overlay : policy_.overlays) {
      layout_.overlays.push_back(
          {layout_.keep(overlay.folder),
           layout_.keep(fmt::format("userxattr,lowerdir={},upperdir={},workdir={}",
                                    overlay_escaped(overlay.folder), overlay_escaped(overlay.upper),
                                    overlay_escaped(overlay.work)))});
    }
  }

 private:
  void place_policy() {
    for (const auto& [path, access] : policy_.paths) {
      const auto* above = rule_above(policy_.paths, path);
      const Access inherited = above != nullptr ? above->second : Access::hidden;
      if (access == inherited) continue;
      const auto found = look_up(path);
      const auto status = found.value_or(std::nullopt);
      // In a preview, a granted path may exist only in the overlay. One in doubt is mounted, or the call
      // fails.
      if (found && !status && access != Access::write) continue;
      if (status) layout_.host_files += fmt::format("{}:{} ", status->st_dev, status->st_ino);
      const bool folder = !status || S_ISDIR(status->st_mode);
      const auto mask = folder ? MountKind::skeleton : MountKind::blocked;
      places_[path] = {access == Access::hidden ? mask : MountKind::host, access == Access::write, folder,
                       access < inherited && (access != Access::hidden || !folder)};
      if (access == Access::write) layout_.rules.push_back({layout_.keep(path), landlock::writing});
      if (access == Access::connect) layout_.rules.push_back({layout_.keep(path), landlock::connect_socket});
      if (inherited == Access::write) pin_folders_between(above->first, path);
    }
  }

  // Else the command could move a guarded file out of the way, or past the next scan.
  void pin_folders_between(std::string_view top, std::string_view path) {
    for (path = parent_of(path); path != top; path = parent_of(path)) {
      if (pinned_.emplace(path).second) layout_.pins.push_back(layout_.keep(std::string(path)));
    }
  }

  void place_scratch(const std::string& folder) {
    if (policy_.access_to(folder) != Access::hidden) return;
    places_[folder] = {MountKind::skeleton, true};
    if (folder == layout_.temp || folder == layout_.home) layout_.thrown_away.push_back(folder);
    layout_.rules.push_back({layout_.keep(folder), landlock::writing});
  }

  // The folders that lead to a workspace under /tmp or the home are made read-only, so that a write to
  // `../file` fails and does not vanish. Tools may still fill the home's dot folders.
  void seal_scaffolding() {
    Strings sealed;
    for (const auto& [path, place] : places_) {
      const auto* above = rule_above(places_, path);
      if (above == nullptr || above->second.kind != MountKind::skeleton || !above->second.writable) continue;
      const auto name_at = above->first.size() + 1;
      const auto end = path.find('/', name_at);
      if (end != std::string::npos && path[name_at] != '.') sealed.push_back(path.substr(0, end));
    }
    for (const auto& path : sealed) places_.try_emplace(path, Place{MountKind::skeleton});
  }

  [[nodiscard]] bool in_skeleton(std::string_view path) const {
    const auto* above = rule_above(places_, path);
    return above == nullptr || above->second.kind == MountKind::skeleton;
  }

  void add_folder(std::string_view path) {
    if (path != "/" && !nodes_.contains(path)) add_node(NodeKind::folder, path, "");
  }

  void add_node(NodeKind kind, std::string_view path, const std::string& text) {
    add_folder(parent_of(path));
    const char* kept = layout_.keep(std::string(path));
    nodes_.emplace(kept, kind);
    const auto own = places_.find(path);
    const auto* place = own != places_.end() ? &*own : rule_above(places_, path);
    const bool changeable =
        place != nullptr && place->second.kind == MountKind::skeleton && place->second.writable;
    layout_.nodes.push_back({kind, kept, text.empty() ? "" : layout_.keep(text), changeable});
  }

  void add_mount(const std::string& path, const Place& place) {
    if (place.kind == MountKind::skeleton || (place.folder && in_skeleton(path))) {
      add_folder(path);
    } else if (in_skeleton(path) && !nodes_.contains(path)) {
      add_node(NodeKind::file, path, "");
    }
    layout_.mounts.push_back(
        {place.kind, place.writable, place.guards, !in_skeleton(path), layout_.keep(path), -1});
  }

  // These are conveniences, and give way to whatever already has the name.
  void offer(NodeKind kind, const std::string& path, const std::string& text) {
    const auto* above = rule_above(nodes_, path);
    const bool below_link = above != nullptr && above->second != NodeKind::folder;
    if (in_skeleton(path) && !nodes_.contains(path) && !below_link) add_node(kind, path, text);
  }

  void add_links_and_files() {
    for (const auto& [path, target] : policy_.links) offer(NodeKind::link, path, target);
    for (const auto& [name, text] : policy_.home_files)
      offer(NodeKind::file, join_path(layout_.home, name), home_file_text(text, layout_));
    offer(NodeKind::link, "/var/tmp", "/tmp");
    if (!policy_.cache.empty()) offer(NodeKind::link, join_path(layout_.home, ".cache"), policy_.cache);
  }

  const Policy& policy_;
  Layout& layout_;
  std::map<std::string, Place, std::less<>> places_;  // A folder sorts before what it holds.
  std::map<std::string_view, NodeKind> nodes_;
  std::set<std::string, std::less<>> pinned_;
};

}  // namespace

void lay_out_full(const Policy& policy, Layout& layout) { FullLayout(policy, layout).build(); }

}  // namespace opkit
