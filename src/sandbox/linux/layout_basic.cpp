#include <algorithm>

#include "sandbox/linux/landlock_rights.hpp"
#include "sandbox/linux/layout.hpp"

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
// gets only what that allows, and its other entries are granted one by one.
void grant_around(const Policy& policy, const std::string& path, Access access, Layout& layout,
                  Strings& split) {
  Access least = access;
  const std::string inside = path + '/';
  for (auto rule = policy.paths.lower_bound(inside);
       rule != policy.paths.end() && rule->first.starts_with(inside); ++rule) {
    if (rule->second >= least) continue;
    if (const auto found = look_up(rule->first); !found || *found) least = rule->second;
  }
  layout.rules.push_back(
      {layout.keep(path), rights_for(least == Access::connect && access != least ? Access::read : least)});
  if (least == access) return;
  split.push_back(path);
  for (const auto& entry : readable_entries(path)) {
    const std::string child = inside + entry.name;
    if (entry.type != EntryType::link && !policy.paths.contains(child))
      grant_around(policy, child, access, layout, split);
  }
}

// The command's home has another path than the real one, so links lead to what is visible of that.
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
  layout.variables = policy.basic_variables;
  for (auto& [name, value] : layout.variables) {
    if (const auto at = value.find(home_folder_mark); at != std::string::npos)
      value.replace(at, home_folder_mark.size(), layout.home);
  }
}

// Landlock then only has to hide. Where it had to leave out a folder that the command may write in, or where
// a granted file may be replaced, it cannot allow reading what is made later.
Result<void> lay_out_brokered(Policy policy, const std::string& scratch, Layout& layout) {
  constexpr int spare_folders = 8;
  Strings written;
  for (auto& [path, access] : policy.paths) {
    if (access != Access::write) continue;
    layout.rules.push_back({layout.keep(path), rights_to_write(path, true)});
    if (path != policy.cache) written.push_back(path);
    access = Access::read;
  }
  Strings split;
  for (const auto& [path, access] : policy.paths) {
    if (access != Access::hidden) grant_around(policy, path, access, layout, split);
  }
  const bool makes_unreadable = std::ranges::any_of(written, [&](const std::string& path) {
    return std::ranges::any_of(
               split,
               [&](const auto& folder) { return is_within(folder, path) || is_within(path, folder); }) ||
           (policy.access_to(parent_of(path)) == Access::hidden && !is_folder(path));
  });
  layout.serves_reads = makes_unreadable || !policy.stand_ins.empty();
  for (int number = 0; makes_unreadable && number < spare_folders; ++number) {
    const std::string& spare = layout.spare_folders.emplace_back(fmt::format("{}/{}", scratch, number));
    if (auto made = make_folders(spare); !made) return made;
    layout.rules.push_back({layout.keep(spare), landlock::reading | landlock::make_socket});
  }
  return {};
}

}  // namespace

Result<void> lay_out_basic(const Policy& policy, const std::string& scratch, Enforcement enforcement,
                           Layout& layout) {
  const bool own_home = policy.home.empty() || policy.access_to(policy.home) == Access::hidden;
  const std::string& own_folders = policy.lasting.empty() ? scratch : policy.lasting;
  layout.home = own_home ? join_path(own_folders, "home") : policy.home;
  layout.temp = join_path(own_folders, "tmp");
  layout.scratch_folders = {layout.temp};
  if (own_home) {
    furnish_home(policy, layout);
    layout.scratch_folders.push_back(layout.home);
  }
  for (const auto& folder : layout.scratch_folders) {
    layout.rules.push_back({layout.keep(folder), enforcement.brokered
                                                     ? landlock::reading | landlock::make_socket
                                                     : landlock::writing});
  }
  layout.rules.push_back({"/proc", landlock::reading});
  lay_out_layers_apart(policy, enforcement.brokered, layout);
  for (const auto& node : common_nodes) {
    if (node.kind == bare::NodeKind::file)
      layout.rules.push_back({node.path, landlock::read_file | landlock::write_file | landlock::truncate});
  }
  // Enough for named semaphores and shared memory, without a listing of other programs' names.
  const auto in_memory = [](const auto& rule) { return is_within(rule.first, "/dev/shm"); };
  if (policy.shares_memory_files && std::ranges::none_of(policy.paths, in_memory)) {
    constexpr std::uint64_t writing =
        landlock::write_file | landlock::truncate | landlock::make_file | landlock::remove_file;
    layout.rules.push_back({"/dev/shm", landlock::read_file | (enforcement.brokered ? 0 : writing)});
    layout.scratch_folders.emplace_back("/dev/shm");
  }
  for (const auto& [path, access] : policy.paths) {
    if (access == Access::connect && enforcement.abi < landlock::abi_with_sockets) {
      return fail(Outcome::unavailable,
                  "the basic sandbox of this kernel cannot open one socket alone: " + path,
                  "run `opkit doctor` to see how to get the full sandbox");
    }
  }
  if (enforcement.brokered) return lay_out_brokered(policy, scratch, layout);
  Strings split;
  for (const auto& [path, access] : policy.paths) {
    if (access != Access::hidden) grant_around(policy, path, access, layout, split);
  }
  return {};
}

}  // namespace opkit
