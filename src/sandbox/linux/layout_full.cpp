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
  std::string_view lasting_name;  // A lasting folder is mounted over the skeleton's.
};

MountKind mask_for(mode_t mode) {
  if (S_ISDIR(mode)) return MountKind::skeleton;
  return S_ISREG(mode) ? MountKind::blocked : MountKind::plugged;
}

// The overlay file system splits its options at commas and colons.
std::string overlay_escaped(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    if (c == ',' || c == ':' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

// The broker tells a granted path from its neighbours, so the whole mount that holds it is writable. A grant
// can then be made, removed and renamed onto like any other entry.
Policy with_whole_mounts(Policy policy) {
  for (auto rule = policy.paths.rbegin(); rule != policy.paths.rend(); ++rule) {
    const auto* above = rule->second == Access::write ? rule_above(policy.paths, rule->first) : nullptr;
    if (above == nullptr || above->second != Access::read) continue;
    const auto covers = [&](const Overlay& overlay) { return is_within(above->first, overlay.folder); };
    if (policy.overlays.empty() || std::ranges::any_of(policy.overlays, covers))
      policy.paths[above->first] = Access::write;
  }
  return policy;
}

class FullLayout {
 public:
  FullLayout(const Policy& policy, bool brokered, Layout& layout)
      : policy_(brokered ? with_whole_mounts(policy) : policy), brokered_(brokered), layout_(layout) {}

  void build() {
    layout_.temp = "/tmp";
    layout_.home = policy_.home.size() > 1 ? policy_.home : "/tmp/home";
    layout_.rules.push_back({"/", landlock::reading});
    allow_devices();
    place_policy();
    place_layers();

    place_scratch(layout_.temp, "tmp");
    place_scratch("/var/tmp", "var-tmp");
    place_scratch(layout_.home, "home");
    place_scratch("/dev/shm", "shm");
    seal_scaffolding();
    if (!policy_.lasting.empty()) {
      for (const auto& [path, place] : places_) layout_.lasting_names.emplace(path, place.lasting_name);
    }
    for (const auto& node : common_nodes) nodes_.emplace(node.path, node.kind);
    for (const auto& [path, place] : places_) add_mount(path, place);
    for (const auto& folder : ways_) add_folder(folder);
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
  // A rule on /dev would also cover a workspace in /dev/shm.
  void allow_devices() {
    constexpr std::uint64_t rights = landlock::write_file | landlock::truncate;
    const auto in_memory = policy_.paths.lower_bound("/dev/shm");
    if (in_memory == policy_.paths.end() || !in_memory->first.starts_with("/dev/shm")) {
      layout_.rules.push_back({"/dev", rights});
      return;
    }
    layout_.rules.push_back({"/dev/pts", rights});
    for (const auto& node : common_nodes) {
      if (node.kind == NodeKind::file) layout_.rules.push_back({node.path, rights});
    }
  }

  void expect_changes_beside(std::string path, bool is_missing) {
    layout_.shows_later = layout_.shows_later || !is_within(policy_.workspace, path);
    if (!is_missing) return;
    while (!is_folder(path)) path = std::string(parent_of(path));
    ways_.push_back(std::move(path));
  }

  void place_policy() {
    for (const auto& [path, access] : policy_.paths) {
      const auto* above = rule_above(policy_.paths, path);
      const Access inherited = above != nullptr ? above->second : Access::hidden;
      if (access == inherited) continue;
      const auto found = look_up(path);
      const auto status = found.value_or(std::nullopt);
      const bool is_missing = found && !status;  // One in doubt is mounted, or the call fails.
      if (brokered_ && access == Access::write && inherited == Access::hidden && path != policy_.cache)
        expect_changes_beside(path, is_missing);
      if (is_missing) continue;
      if (status) layout_.host_files += fmt::format("{}:{} ", status->st_dev, status->st_ino);
      const bool folder = !status || S_ISDIR(status->st_mode);
      const auto mask = mask_for(folder ? S_IFDIR : status->st_mode);
      places_[path] = {access == Access::hidden ? mask : MountKind::host, access == Access::write, folder,
                       access < inherited && (access != Access::hidden || !folder)};
      if (access == Access::hidden && policy_.stand_ins.contains(path)) {
        places_[path].kind = MountKind::stand_in;
        layout_.shows_later = true;
      }
      if (access == Access::write)
        layout_.rules.push_back({layout_.keep(path), rights_to_write(path, brokered_)});
      if (access == Access::connect) layout_.rules.push_back({layout_.keep(path), landlock::connect_socket});
      if (inherited == Access::write && !brokered_) pin_folders_between(above->first, path);
    }
  }

  void place_layers() {
    const auto allow_writing = [&](const std::string& folder) {
      layout_.scratch_folders.push_back(folder);
      layout_.rules.push_back({layout_.keep(folder), brokered_ ? landlock::make_socket : landlock::writing});
    };
    for (const auto& layer : policy_.layers) {
      const std::string options =
          fmt::format("userxattr,volatile,lowerdir={},upperdir={},workdir={}", overlay_escaped(layer.folder),
                      overlay_escaped(layer.upper), overlay_escaped(layer.work));
      layout_.layers.push_back({layout_.keep(layer.folder), layout_.keep(options),
                                layer.must_be_written ? layout_.keep(layer.upper) : nullptr});
      allow_writing(layer.folder);
    }
    if (!policy_.mounts_cache) return;
    const std::string cache_home = join_path(layout_.home, ".cache");
    places_[cache_home] = {MountKind::lasting, true};
    allow_writing(cache_home);
  }

  // Else the command could move a guarded file out of the way, or past the next scan.
  void pin_folders_between(std::string_view top, std::string_view path) {
    for (path = parent_of(path); path != top; path = parent_of(path)) {
      if (pinned_.emplace(path).second) layout_.pins.push_back(layout_.keep(std::string(path)));
    }
  }

  void place_scratch(const std::string& folder, std::string_view lasting_name) {
    if (policy_.access_to(folder) != Access::hidden) return;
    places_[folder] = {MountKind::skeleton, true, true, false, policy_.lasting.empty() ? "" : lasting_name};
    layout_.scratch_folders.push_back(folder);
    layout_.rules.push_back({layout_.keep(folder), brokered_ ? landlock::make_socket : landlock::writing});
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
    layout_.nodes.push_back({kind, kept, text.empty() ? "" : layout_.keep(text)});
    if (auto lasting = layout_.lasting_path(path))
      layout_.furniture.push_back({kind, std::move(*lasting), text, places_.contains(path)});
  }

  void add_mount(const std::string& path, const Place& place) {
    if (place.kind == MountKind::skeleton || (place.folder && in_skeleton(path))) {
      add_folder(path);
    } else if (in_skeleton(path) && !nodes_.contains(path)) {
      add_node(NodeKind::file, path, "");
    }
    bare::Mount mount{place.kind,
                      place.writable,
                      place.guards,
                      !in_skeleton(path) || layout_.lasting_path(path),
                      layout_.keep(path),
                      -1,
                      nullptr};
    if (place.kind == MountKind::stand_in) mount.source = layout_.keep(policy_.stand_ins.at(path));
    if (place.kind == MountKind::lasting) mount.source = layout_.keep(policy_.cache);
    if (!place.lasting_name.empty()) {
      mount.kind = MountKind::lasting;
      mount.source = layout_.keep(join_path(policy_.lasting, place.lasting_name));
    }
    layout_.mounts.push_back(mount);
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
    if (!policy_.cache.empty()) offer(NodeKind::link, join_path(layout_.home, ".cache"), policy_.cache);
  }

  const Policy policy_;
  bool brokered_;
  Strings ways_;  // The host's folders in which a missing grant may be made.
  Layout& layout_;
  std::map<std::string, Place, std::less<>> places_;  // A folder sorts before what it holds.
  std::map<std::string_view, NodeKind> nodes_;
  std::set<std::string, std::less<>> pinned_;
};

}  // namespace

std::uint64_t rights_to_write(const std::string& path, bool brokered) {
  const bool is_device = is_within(path, "/dev") && !is_within(path, "/dev/shm");
  return brokered && !is_device ? landlock::make_socket : landlock::writing;
}

void lay_out_full(const Policy& policy, bool brokered, Layout& layout) {
  FullLayout(policy, brokered, layout).build();
}

}  // namespace opkit
