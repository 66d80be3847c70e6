#include "sandbox/policy/tool_stores.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/base/digest.hpp"
#include "core/base/scanning.hpp"
#include "sandbox/policy/system_view.hpp"

namespace opkit {
namespace {

std::string with_mark_replaced(std::string text, std::string_view mark, std::string_view value) {
  if (const auto at = text.find(mark); at != std::string::npos) text.replace(at, mark.size(), value);
  return text;
}

// Commands can write below `top`, so no link is followed there.
bool make_mount_point(const std::string& top, std::string_view path, bool for_folder) {
  Fd above = Fd::open(top, O_RDONLY | O_DIRECTORY);
  while (above && !path.empty()) {
    const std::string name(take_until(path, '/'));
    const bool is_file = path.empty() && !for_folder;
    if (!is_file) mkdirat(above.get(), name.c_str(), 0700);
    const int kind = is_file ? O_CREAT | O_NONBLOCK : O_DIRECTORY;
    above = Fd(openat(above.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC | kind, 0600));
  }
  return static_cast<bool>(above);
}

// Which tools a call uses. Each of their stores costs a mount.
class ToolUse {
 public:
  ToolUse(const Context& context, const Launch& launch) : words_(words_of(launch.argv)) {
    for (const auto& folder : std::set{launch.policy.workspace, launch.cwd}) {
      for (auto& entry : readable_entries(folder)) files_.push_back(std::move(entry.name));
    }
    // What a call has downloaded is there for the next, whatever that one runs.
    const std::string stores = context.workspace_state + "/stores";
    for (const auto& entry : context.state.empty() ? FolderEntries() : readable_entries(stores)) {
      const auto is_filled = [&](const std::string& folder) {
        return !readable_entries(join_path(folder, entry.name)).empty();
      };
      if (is_filled(stores) || is_filled(context.workspace_state + "/cache"))
        filled_.insert(entry.name.substr(0, entry.name.find('-')));
    }
  }

  [[nodiscard]] bool uses(const Tool& tool) const {
    const auto is_there = [&](std::string_view sign) {
      return std::ranges::any_of(files_, [&](const auto& name) { return matches_wildcard(sign, name); });
    };
    return filled_.contains(tool.name) || std::ranges::any_of(split(tool.signs, ' '), is_there) ||
           is_run_by(tool, words_);
  }

 private:
  Strings files_;
  std::set<std::string_view> words_;
  std::set<std::string, std::less<>> filled_;
};

class StoreLender {
 public:
  StoreLender(const Context& context, Network network, Launch& launch)
      : context_(context),
        network_(network),
        launch_(launch),
        policy_(launch.policy),
        given_(launch.environment),
        cache_home_(join_path(context.home, ".cache")) {}

  std::optional<ScratchFolder> lend(const std::vector<FoundPlace>& places) && {
    pass_base_folders(places);
    const ToolUse use(context_, launch_);
    const Tool* tool = nullptr;
    bool is_used = false;
    for (const auto& found : places) {
      if (found.place->role < PlaceRole::downloads) continue;
      if (std::exchange(tool, found.tool) != found.tool) is_used = use.uses(*tool);
      const PlaceRole role = found.place->role;
      if (is_used && role != PlaceRole::build_cache) {
        lend_store(found);
      } else if (role == PlaceRole::build_cache ||
                 (role == PlaceRole::store && given_.contains(std::string(variable_of(*found.place))))) {
        point_at_private_folder(found);
      }
    }
    mount_cache();
    for (const auto& found : places) point_into_cache_home(found);
    follow_home_at_basic();
    return std::move(scratch_);
  }

 private:
  // Where the command is to find a store.
  struct Lent {
    std::string at_full;
    std::string at_basic;
    std::string real;  // These two are empty without a layer.
    std::string upper;
  };

  [[nodiscard]] bool lasts() const { return !policy_.cache.empty(); }

  // What the op itself sets stays.
  [[nodiscard]] bool may_set(const std::string& name) const {
    const auto given = given_.find(name);
    return !name.empty() && (given == given_.end() || given->second == context_.variable(name));
  }

  void set_at_basic(std::string_view name, std::string value) {
    if (may_set(std::string(name))) policy_.basic_variables[std::string(name)] = std::move(value);
  }

  void set(std::string_view name, const std::string& value) {
    if (!may_set(std::string(name))) return;
    launch_.environment[std::string(name)] =
        with_mark_replaced(value, home_folder_mark, policy_.home.size() > 1 ? policy_.home : "/tmp/home");
    set_at_basic(name, value);
  }

  [[nodiscard]] std::string in_commands_home(std::string_view path) const {
    return fmt::format("{}/{}", home_folder_mark, relative_to(path, context_.home));
  }

  [[nodiscard]] bool is_in_home(std::string_view path) const {
    return !context_.home.empty() && path != context_.home && is_within(path, context_.home);
  }

  // Where one of these leads to nothing of a tool's, the command's own home serves better.
  void pass_base_folders(const std::vector<FoundPlace>& places) {
    for (const char* name : {"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"}) {
      const std::string value = context_.variable(name);
      const auto is_below = [&](const FoundPlace& found) {
        return found.exists && is_within(found.path, normal_path(value));
      };
      if (value.starts_with('/') && std::ranges::any_of(places, is_below))
        launch_.environment.emplace(name, value);
    }
  }

  static std::string name_for(const FoundPlace& found) {
    return fmt::format("{}-{}", found.tool->name, digest(found.path).substr(0, 8));
  }

  // The user has given the command the real one, or it is the project's own.
  [[nodiscard]] bool is_left_as_it_is(const std::string& path) const {
    const std::string real = resolve_path(path).value_or(path);
    return is_within(path, context_.workspace) || is_within(real, context_.workspace) ||
           policy_.access_to(real) == Access::write;
  }

  std::string private_folder(const FoundPlace& found) {
    if (!lasts()) return fmt::format("{}/.cache/{}", home_folder_mark, name_for(found));
    make_mount_point(policy_.cache, name_for(found), true);
    return join_path(policy_.cache, name_for(found));
  }

  std::string point_at_private_folder(const FoundPlace& found) {
    if (is_left_as_it_is(found.path)) return found.path;
    std::string folder = private_folder(found);
    set(variable_of(*found.place), folder);
    return folder;
  }

  void lend_store(const FoundPlace& found) {
    Lent lent{found.path, found.path};
    if (!is_left_as_it_is(found.path)) lent = found.exists ? add_layer(found) : stand_in_for(found);
    if (std::exchange(last_set_up_, found.tool) == found.tool) return;
    for (const auto& setting : found.tool->sets) apply(setting, lent);
  }

  // The user has no such store yet.
  Lent stand_in_for(const FoundPlace& found) {
    if (!found.is_moved && (found.follows_cache_home || is_within(found.path, cache_home_)))
      return {found.path, in_commands_home(found.path)};
    if (!is_in_home(found.path) && variable_of(*found.place).empty()) return {found.path, found.path};
    if (lasts()) std::ignore = make_folders(lasting_upper(found));
    if (!is_in_home(found.path) || is_within(found.path, cache_home_) ||
        policy_.access_to(found.path) != Access::hidden) {
      const std::string folder = point_at_private_folder(found);
      return {folder, folder};
    }
    if (lasts()) policy_.links.emplace(found.path, private_folder(found));
    if (found.is_moved) set_at_basic(variable_of(*found.place), in_commands_home(found.path));
    return {found.path, in_commands_home(found.path)};
  }

  [[nodiscard]] std::string lasting_upper(const FoundPlace& found) const {
    return fmt::format("{}/stores/{}", context_.workspace_state, name_for(found));
  }

  // A mount that holds a granted path is writable as a whole, and would be so over a layer that failed.
  [[nodiscard]] bool can_take_layer(const std::string& real) const {
    std::string_view top = real;
    for (const auto* rule = rule_above(policy_.paths, real); rule != nullptr;
         rule = rule_above(policy_.paths, rule->first)) {
      if (rule->second != Access::hidden) top = rule->first;
      if (rule->second == Access::hidden && rule->first != context_.home) return false;
    }
    const auto is_in_the_way = [&](const auto& rule) {
      return (rule.second == Access::write && is_within(rule.first, top)) ||
             (rule.second == Access::hidden && rule.first == real);
    };
    const auto overlaps = [&](const Layer& layer) {
      return is_within(real, layer.folder) || is_within(layer.folder, real);
    };
    return may_show(context_, real) && is_folder(real) &&
           std::ranges::none_of(policy_.paths, is_in_the_way) &&
           std::ranges::none_of(policy_.layers, overlaps);
  }

  Lent add_layer(const FoundPlace& found) {
    const std::string real = real_path(found.path).value_or("/");
    Lent lent{found.path, found.path};
    if (!can_take_layer(real)) return lent;
    if (!scratch_) {
      auto made = ScratchFolder::make(context_);
      if (!made) return lent;
      scratch_.emplace(std::move(*made));
    }
    const std::string own = join_path(scratch_->path(), name_for(found));
    Layer layer{real, lasts() ? lasting_upper(found) : own + "-upper", own};
    if (!make_folders(layer.upper) || !make_folders(layer.work)) return lent;
    forget_older_choices(found, layer);
    show(policy_, found.path);
    layer.must_be_written = found.place->role == PlaceRole::store;
    if (layer.must_be_written) lent.at_basic = layer.upper;
    if (layer.must_be_written && !found.follows_cache_home)
      set_at_basic(variable_of(*found.place), layer.upper);
    lent.real = real;
    lent.upper = layer.upper;
    policy_.layers_top = context_.state;
    policy_.layers.push_back(std::move(layer));
    return lent;
  }

  static void forget_older_choices(const FoundPlace& found, const Layer& layer) {
    for (const auto* place = found.place + 1;
         place != found.tool->places.end() && place->role == PlaceRole::choice; ++place) {
      const std::string copy = join_path(layer.upper, place->where);
      const auto own = link_status_of(copy);
      const auto users = own ? status_of(join_path(layer.folder, place->where)) : std::nullopt;
      if (users && change_time(*users) >= change_time(*own)) unlink(copy.c_str());
    }
  }

  void apply(const ToolSetting& setting, const Lent& lent) {
    const bool needs_layer = contains(setting.value, "<real>") || contains(setting.value, "<private>");
    const bool is_offline = network_ == Network::none;
    if ((needs_layer && lent.real.empty()) ||
        (setting.when == ToolSetting::When::basic_and_offline && !is_offline))
      return;
    const auto given = given_.find(std::string(setting.name));
    const auto text = [&](const std::string& store) {
      std::string value = with_mark_replaced(std::string(setting.value), "<store>", store);
      value = with_mark_replaced(value, "<real>", lent.real);
      value = with_mark_replaced(value, "<private>", lent.upper);
      return with_mark_replaced(value, "<value>", given != given_.end() ? given->second : "");
    };
    if (setting.when == ToolSetting::When::always) set(setting.name, text(lent.at_full));
    set_at_basic(setting.name, text(lent.at_basic));
  }

  // ~/.cache is a mere link to the workspace's cache, unless something of the user's has to appear in it.
  void mount_cache() {
    bool has_points = lasts() && !context_.home.empty() && policy_.access_to(cache_home_) == Access::hidden;
    for (auto rule = policy_.paths.lower_bound(cache_home_ + '/');
         has_points && rule != policy_.paths.end() && is_within(rule->first, cache_home_); ++rule) {
      const auto status = status_of(rule->first);
      if (!status || rule->second == Access::hidden ||
          policy_.access_to(parent_of(rule->first)) != Access::hidden)
        continue;
      has_points =
          make_mount_point(policy_.cache, relative_to(rule->first, cache_home_), S_ISDIR(status->st_mode));
      policy_.mounts_cache = has_points;
    }
    if (lasts() && !policy_.mounts_cache) {
      set("XDG_CACHE_HOME", policy_.cache);
    } else if (policy_.mounts_cache || given_.contains("XDG_CACHE_HOME")) {
      set("XDG_CACHE_HOME", fmt::format("{}/.cache", home_folder_mark));
      if (lasts()) set_at_basic("XDG_CACHE_HOME", policy_.cache);
    }
  }

  // The command's cache home is not the user's, so a tool may have to be told where its store is.
  void point_into_cache_home(const FoundPlace& found) {
    const bool is_in_cache = found.follows_cache_home || is_within(found.path, cache_home_);
    if (!found.exists || !is_in_cache || found.place->role < PlaceRole::downloads) return;
    const std::string real = real_path(found.path).value_or(found.path);
    if (policy_.access_to(real) == Access::hidden) return;
    const std::string name(variable_of(*found.place));
    const bool is_in_place = is_within(real, cache_home_) && (policy_.mounts_cache || !lasts());
    if (!is_in_place && may_set(name)) launch_.environment[name] = real;
    if (found.place->role == PlaceRole::downloads) {
      if (!policy_.basic_variables.contains(name)) set_at_basic(name, real);
    } else if (launch_.environment.contains(name) && !policy_.basic_variables.contains(name)) {
      set_at_basic(name, private_folder(found));
    }
  }

  // At the basic level the command's home has a path of its own.
  void follow_home_at_basic() {
    auto variables = tool_variables(context_);
    for (const auto& [name, value] : launch_.environment) {
      const bool names_a_place =
          variables.contains(name) || (name.starts_with("XDG_") && name.ends_with("_HOME"));
      if (names_a_place && is_in_home(value) && !contains(value, ":") &&
          policy_.access_to(resolve_path(value).value_or(value)) == Access::hidden &&
          !policy_.basic_variables.contains(name))
        set_at_basic(name, in_commands_home(value));
    }
  }

  const Context& context_;
  Network network_;
  Launch& launch_;
  Policy& policy_;
  const std::map<std::string, std::string> given_;
  const std::string cache_home_;
  std::optional<ScratchFolder> scratch_;
  const Tool* last_set_up_ = nullptr;
};

}  // namespace

std::optional<ScratchFolder> lend_tool_stores(const Context& context, const std::vector<FoundPlace>& places,
                                              Network network, Launch& launch) {
  return StoreLender(context, network, launch).lend(places);
}

}  // namespace opkit
