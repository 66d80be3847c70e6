#include <algorithm>

#include "sandbox/linux/landlock_rights.hpp"
#include "sandbox/linux/layout.hpp"
#include "sandbox/linux/private_folders.hpp"
#include "sandbox/process/hidden_programs.hpp"

namespace opkit {
namespace {

std::uint64_t rights_for(Access access) {
  switch (access) {
    case Access::hidden: return landlock::read_folder;
    case Access::read: return landlock::reading;
    case Access::connect: return landlock::reading | landlock::connect_socket;
    case Access::write: return landlock::writing;
  }
  return 0;
}

// Landlock cannot take a right away inside a folder. A folder that holds something guarded therefore
// gets only what that allows, and its other entries are granted one by one. Above a hidden folder, a broker
// does the listing.
void grant_around(const Policy& policy, const std::string& path, Access access, Layout& layout) {
  Access least = access;
  bool may_list = true;
  const std::string inside = path + '/';
  for (auto rule = policy.paths.lower_bound(inside);
       rule != policy.paths.end() && rule->first.starts_with(inside); ++rule) {
    if (rule->second >= access) continue;
    const auto found = look_up(rule->first);
    if (found && !*found) continue;
    least = std::min(least, rule->second);
    if (layout.paths && rule->second == Access::hidden && (!found || S_ISDIR((*found)->st_mode)))
      may_list = false;
  }
  const Access granted = least == Access::connect && access != least ? Access::read : least;
  if (may_list) layout.rules.push_back({layout.keep(path), rights_for(granted)});
  if (least == access) return;
  for (const auto& entry : readable_entries(path)) {
    const std::string child = inside + entry.name;
    if (entry.type != EntryType::link && !policy.paths.contains(child))
      grant_around(policy, child, access, layout);
  }
}

// Where the command's home has another path than the real one, links lead to what is visible of that.
void furnish_home(const Policy& policy, Layout& layout) {
  std::map<std::string, bare::NodeKind, std::less<>> taken{{"/home", bare::NodeKind::folder}};
  const auto add = [&](bare::NodeKind kind, std::string_view name, const std::string& text) {
    const std::string path = join_path("/home", name);
    const auto* above = rule_above(taken, path);
    if (taken.contains(path) || above->second != bare::NodeKind::folder) return;
    for (auto end = above->first.size(); end != std::string::npos;) {
      end = path.find('/', end + 1);
      const bool is_last = end == std::string::npos;
      const auto made = taken.emplace(path.substr(0, end), is_last ? kind : bare::NodeKind::folder).first;
      layout.furniture.push_back({made->second, made->first.substr(1), is_last ? text : ""});
    }
  };
  const auto link = [&](const std::string& path, const std::string& target) {
    if (path != policy.home && is_within(path, policy.home))
      add(bare::NodeKind::link, relative_to(path, policy.home), target);
  };
  for (const auto& [name, text] : policy.home_files)
    add(bare::NodeKind::file, name, home_file_text(text, layout));
  if (!policy.cache.empty()) add(bare::NodeKind::link, ".cache", policy.cache);
  for (const auto& layer : policy.layers) {
    if (layer.must_be_written) link(layer.folder, layer.upper);
  }
  for (const auto& [path, access] : policy.paths) {
    if (access != Access::hidden) link(path, path);
  }
  for (const auto& [path, target] : policy.links) link(path, target);
}

// Without mounts, tools are pointed at a layer's upper folder.
void lay_out_layers_apart(const Policy& policy, bool brokered, Layout& layout) {
  for (const auto& layer : policy.layers) {
    layout.scratch_folders.push_back(layer.upper);
    layout.rules.push_back(
        {layout.keep(layer.upper), brokered ? landlock::reading | landlock::make_socket : landlock::writing});
  }
}

void set_basic_variables(const Policy& policy, Layout& layout) {
  layout.variables = policy.basic_variables;
  for (auto& [name, value] : layout.variables) {
    if (const auto at = value.find(home_folder_mark); at != std::string::npos)
      value.replace(at, home_folder_mark.size(), layout.home);
  }
}

// Each overlay's upper folder holds a whole copy of the workspace, or of what may be written outside it.
void cover_with_copies(const Policy& policy, Layout& layout) {
  for (const auto& overlay : policy.overlays) {
    Strings covered;
    if (overlay.folder == policy.workspace) covered.push_back(overlay.folder);
    for (const auto& [path, access] : policy.paths) {
      const auto holds_it = [&, &inner = path](const std::string& top) { return is_within(inner, top); };
      if (access == Access::write && holds_it(overlay.folder) && std::ranges::none_of(covered, holds_it))
        covered.push_back(path);
    }
    for (const auto& path : covered)
      layout.paths->cover(path, overlay.upper + path.substr(overlay.folder.size()));
    layout.rules.push_back({layout.keep(overlay.upper), landlock::reading});
  }
}

// The outermost readable folder that holds the path; empty where there is none.
std::string_view readable_tree_of(const Policy& policy, std::string_view path) {
  std::string_view tree;
  for (const auto* rule = rule_above(policy.paths, path); rule != nullptr;
       rule = rule_above(policy.paths, rule->first)) {
    if (rule->second != Access::hidden) tree = rule->first;
  }
  return tree;
}

// A rule that is split around a hidden entry covers nothing that is made later, so no new program could
// start. In a tree that the command writes in, the broker therefore hides, and Landlock allows reading it
// all.
void lay_out_brokered(Policy policy, Layout& layout) {
  Strings written;
  for (auto& [path, access] : policy.paths) {
    if (access != Access::write) continue;
    layout.rules.push_back({layout.keep(layout.paths->on_host(path)), rights_to_write(path, true)});
    if (path != policy.cache) written.push_back(path);
    access = Access::read;
  }
  // No rule can name a file that may be replaced.
  layout.serves_reads = !policy.stand_ins.empty() || std::ranges::any_of(written, [&](const auto& path) {
    return policy.access_to(parent_of(path)) == Access::hidden && !is_folder(path);
  });
  Strings left_to_broker;
  for (const auto& [path, access] : policy.paths) {
    const std::string_view tree = access == Access::hidden ? readable_tree_of(policy, path) : "";
    if (std::ranges::none_of(written, [&](const auto& each) { return is_within(each, tree); })) continue;
    layout.serves_reads = true;
    if (!holds_hidden_program(path)) left_to_broker.push_back(path);
  }
  for (const auto& path : left_to_broker) policy.paths.erase(path);
  for (const auto& [path, access] : policy.paths) {
    if (access != Access::hidden) grant_around(policy, path, access, layout);
  }
}

}  // namespace

Result<void> lay_out_basic(const Policy& policy, const std::string& scratch, Enforcement enforcement,
                           Layout& layout) {
  const bool own_home = policy.home.empty() || policy.access_to(policy.home) == Access::hidden;
  const std::string& own_folders = policy.lasting.empty() ? scratch : policy.lasting;
  layout.home = own_home ? join_path(own_folders, "home") : policy.home;
  layout.temp = join_path(own_folders, "tmp");
  layout.scratch_folders = {layout.temp};
  for (const char* name : {"shm", "var-tmp"}) {
    if (enforcement.brokered) layout.scratch_folders.push_back(join_path(own_folders, name));
  }
  if (own_home) layout.scratch_folders.push_back(layout.home);
  for (const auto& folder : layout.scratch_folders) {
    layout.rules.push_back({layout.keep(folder), enforcement.brokered
                                                     ? landlock::reading | landlock::make_socket
                                                     : landlock::writing});
  }
  // No rule can tell the sandbox's processes from the user's, so a broker opens the files there.
  layout.rules.push_back({"/proc", enforcement.brokered ? landlock::read_folder : landlock::reading});
  lay_out_layers_apart(policy, enforcement.brokered, layout);
  if (enforcement.brokered) name_private_folders(policy, own_folders, layout);
  if (layout.home != policy.home) furnish_home(policy, layout);
  set_basic_variables(policy, layout);
  for (const auto& node : common_nodes) {
    if (node.kind == bare::NodeKind::file)
      layout.rules.push_back({node.path, landlock::read_file | landlock::write_file | landlock::truncate});
  }
  // Enough for named semaphores and shared memory, without a listing of other programs' names.
  const auto in_memory = [](const auto& rule) { return is_within(rule.first, "/dev/shm"); };
  if (!enforcement.brokered && policy.shares_memory_files && std::ranges::none_of(policy.paths, in_memory)) {
    layout.rules.push_back({"/dev/shm", landlock::read_file | landlock::write_file | landlock::truncate |
                                            landlock::make_file | landlock::remove_file});
    layout.scratch_folders.emplace_back("/dev/shm");
  }
  for (const auto& [path, access] : policy.paths) {
    if (access == Access::connect && !enforcement.brokered && enforcement.abi < landlock::abi_with_sockets) {
      return fail(
          Outcome::unavailable,
          "without the broker, the basic sandbox of this kernel cannot open one socket alone: " + path,
          "run `opkit doctor` to see how to get the full sandbox");
    }
  }
  if (enforcement.brokered) {
    cover_with_copies(policy, layout);
    lay_out_brokered(policy, layout);
    return {};
  }
  for (const auto& [path, access] : policy.paths) {
    if (access != Access::hidden) grant_around(policy, path, access, layout);
  }
  return {};
}

}  // namespace opkit
