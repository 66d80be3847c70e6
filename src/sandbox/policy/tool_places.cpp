#include "sandbox/policy/tool_places.hpp"

#include <algorithm>
#include <array>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/units.hpp"
#include "sandbox/policy/tool_settings.hpp"

namespace opkit {
namespace {

constexpr auto base_folders = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"XDG_CONFIG_HOME", ".config"},
    {"XDG_CACHE_HOME", ".cache"},
    {"XDG_DATA_HOME", ".local/share"},
    {"XDG_STATE_HOME", ".local/state"},
});

std::string_view usual_base_folder(std::string_view variable) {
  const auto* found =
      std::ranges::find_if(base_folders, [&](const auto& base) { return base.first == variable; });
  return found != base_folders.end() ? found->second : std::string_view();
}

// The others are keys of settings files.
bool is_variable_name(std::string_view name) {
  return std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; }) ||
         contains(name, "_config_") || name == "rvm_path";
}

template <class Visit>
void visit_variable_patterns(Visit visit) {
  const auto visit_spelling = [&](std::string_view where) {
    while (!where.empty()) {
      auto alternative = take_until(where, '|');
      if (!alternative.starts_with('$')) continue;
      const auto name = take_until(alternative, '/').substr(1);
      if (is_variable_name(name) && usual_base_folder(name).empty()) visit(name);
    }
  };
  for (const Tool& tool : tool_table()) {
    for (auto names = tool.variables; !names.empty();) visit(take_until(names, ' '));
    visit_spelling(tool.folder);
    for (const auto& place : tool.places) visit_spelling(place.where);
  }
}

bool is_hashed_certificate_name(std::string_view name) {
  return name.size() >= 10 && name.find_first_not_of("0123456789abcdef") == 8 && name[8] == '.';
}

class PlaceFinder {
 public:
  PlaceFinder(const Context& context, HomeIndex& home) : context_(context), home_(home) {}

  std::vector<FoundPlace> find() && {
    for (const Tool& tool : tool_table()) {
      tool_ = &tool;
      first_of_tool_ = found_.size();
      settings_.clear();
      for (const ToolPlace& place : tool.places) {
        // A credential is one also where the tool no longer looks.
        takes_all_ = place.role == PlaceRole::secret || place.role == PlaceRole::settings;
        if (place.role == PlaceRole::choice) continue;
        for (auto& candidate : expand(place.where)) add(place, std::move(candidate));
      }
    }
    return std::move(found_);
  }

 private:
  using Candidates = std::vector<FoundPlace>;

  [[nodiscard]] Candidates expand(std::string_view where) const {
    Candidates all;
    while (!where.empty() && (all.empty() || takes_all_)) {
      auto rest = take_until(where, '|');
      const auto start = take_until(rest, '/');
      for (auto& candidate : folders_for(start)) {
        if (!rest.empty()) candidate.path = join_path(candidate.path, rest);
        if (candidate.is_moved) candidate.path = normal_path(candidate.path);
        all.push_back(std::move(candidate));
      }
    }
    return all;
  }

  [[nodiscard]] Candidates folders_for(std::string_view start) const {
    if (start.empty()) return {{.path = "/"}};
    if (start == ".") return expand(tool_->folder);
    if (start == "^") return folders_above_workspace();
    if (start == "~") return in_home("");
    const auto name = start.substr(1);
    Candidates folders = named_by(name);
    if (const auto usual = usual_base_folder(name); !usual.empty()) {
      if (folders.empty() || takes_all_) std::ranges::move(in_home(usual), std::back_inserter(folders));
      for (auto& folder : folders) {
        folder.is_moved = false;
        folder.follows_cache_home = name == "XDG_CACHE_HOME";
      }
    }
    return folders;
  }

  [[nodiscard]] Candidates in_home(std::string_view name) const {
    if (context_.home.empty()) return {};
    return {{.path = name.empty() ? context_.home : join_path(context_.home, name)}};
  }

  [[nodiscard]] Candidates named_by(std::string_view name) const {
    const auto variable =
        is_variable_name(name) ? context_.environment.find(name) : context_.environment.end();
    const auto setting = settings_.find(name);
    std::string_view value = setting != settings_.end() ? std::string_view(setting->second) : "";
    if (variable != context_.environment.end() && !variable->second.empty()) value = variable->second;
    Candidates folders;
    for (const auto path : split(value, ':')) {
      if (path.starts_with('/')) folders.push_back({.path = normal_path(path), .is_moved = true});
      if (path.starts_with("~/") && !context_.home.empty())
        folders.push_back({.path = join_path(context_.home, path.substr(2)), .is_moved = true});
    }
    return folders;
  }

  [[nodiscard]] Candidates folders_above_workspace() const {
    Candidates folders;
    if (found_.size() == first_of_tool_) return folders;
    for (auto above = parent_of(context_.workspace); above.size() > 1; above = parent_of(above))
      folders.push_back({.path = std::string(above)});
    return folders;
  }

  void add(const ToolPlace& place, FoundPlace found) {
    found.tool = tool_;
    found.place = &place;
    if (contains(name_of(place.where), "*")) {
      add_entries(found, std::string(parent_of(found.path)),
                  [&](std::string_view name) { return matches_wildcard(name_of(place.where), name); });
    } else if (place.role != PlaceRole::certificates) {
      add_one(std::move(found));
    } else if (!is_in_system(found.path)) {
      add_entries(found, found.path, is_hashed_certificate_name);
      add_one(std::move(found));
    }
  }

  // The system's bundle is large, and every command can read it anyway.
  static bool is_in_system(std::string_view path) {
    return is_within(path, "/etc/ssl/certs") || is_within(path, "/etc/pki") || is_within(path, "/usr");
  }

  template <class Test>
  void add_entries(const FoundPlace& found, const std::string& folder, Test is_wanted) {
    if (!home_.may_exist(folder)) return;
    for (const auto& entry : readable_entries(folder)) {
      if (!is_wanted(entry.name)) continue;
      FoundPlace one = found;
      one.path = join_path(folder, entry.name);
      add_one(std::move(one));
    }
  }

  void add_one(FoundPlace found) {
    const PlaceRole role = found.place->role;
    // A command could make a place in the workspace a link to anything.
    const bool is_projects = role != PlaceRole::secret && is_within(found.path, context_.workspace);
    const bool may_exist = role != PlaceRole::build_cache && !is_projects && home_.may_exist(found.path);
    const auto status = may_exist ? look_up(found.path, Links::follow) : std::optional<FileStatus>();
    // What cannot be looked at may still have to be hidden.
    const bool is_guarded = role == PlaceRole::secret || role == PlaceRole::settings;
    found.exists = status ? status->has_value() : is_guarded;
    if (found.exists && (role == PlaceRole::settings || role == PlaceRole::certificates)) {
      if (status && !S_ISREG((*status)->st_mode)) return;
      read_settings(found);
    }
    if (found.exists || role >= PlaceRole::downloads) found_.push_back(std::move(found));
  }

  void read_settings(FoundPlace& found) {
    const bool is_pem = found.place->role == PlaceRole::certificates;
    const SettingsFormat format = is_pem ? SettingsFormat::pem : found.place->format;
    const auto text = read_file(found.path, 16 * mib);
    std::string cleaned = text ? without_credentials(*text, format) : "";
    if (!text || cleaned != *text) found.cleaned = std::move(cleaned);
    if (!text || is_pem) return;
    // A command may have written a file of the workspace, so that cannot ask for a folder to be shown.
    auto paths = paths_in_settings(*text, format);
    if (!paths.empty() && !is_within(real_path(found.path).value_or(context_.workspace), context_.workspace))
      settings_.merge(paths);
  }

  const Context& context_;
  HomeIndex& home_;
  std::vector<FoundPlace> found_;
  const Tool* tool_ = nullptr;
  std::size_t first_of_tool_ = 0;
  bool takes_all_ = false;
  std::map<std::string, std::string, std::less<>> settings_;
};

}  // namespace

bool HomeIndex::may_exist(std::string_view path) {
  if (home_.empty() || !is_within(path, home_)) return true;
  for (auto end = home_.size(); end < path.size();) {
    const auto folder = path.substr(0, end);
    if (!is_one_of(folder.substr(home_.size()), {"", "/.config", "/.local", "/.local/share"})) return true;
    auto listing = listings_.find(folder);
    if (listing == listings_.end()) {
      listing = listings_.emplace(folder, std::nullopt).first;
      if (auto entries = list_folder(listing->first)) {
        Strings& names = listing->second.emplace();
        for (auto& entry : *entries) names.push_back(std::move(entry.name));
      }
    }
    end = std::min(path.find('/', end + 1), path.size());
    const auto name = path.substr(folder.size() + 1, end - folder.size() - 1);
    if (listing->second && std::ranges::count(*listing->second, name) == 0) return false;
  }
  return true;
}

std::vector<FoundPlace> find_tool_places(const Context& context, HomeIndex& home) {
  return PlaceFinder(context, home).find();
}

bool is_named_like_manager(std::string_view folder) {
  return std::ranges::any_of(tool_table(), [&](const Tool& tool) {
    return std::ranges::any_of(tool.places, [&](const ToolPlace& place) {
      if (place.role != PlaceRole::manager) return false;
      const auto where = place.where == "." ? tool.folder : place.where;
      const auto usual = where.substr(where.rfind('|') + 1);
      return name_of(folder) == name_of(usual) &&
             (usual.starts_with('~') || parent_of(folder).ends_with("/.local/share"));
    });
  });
}

std::string_view variable_of(const ToolPlace& place) {
  const auto first = place.where.substr(0, place.where.find('|'));
  return first.starts_with('$') && !contains(first, "/") ? first.substr(1) : std::string_view();
}

std::map<std::string, std::string> tool_variables(const Context& context) {
  std::map<std::string, std::string> variables;
  visit_variable_patterns([&](std::string_view pattern) {
    const auto start = pattern.substr(0, pattern.find('*'));
    for (auto held = context.environment.lower_bound(start);
         held != context.environment.end() && held->first.starts_with(start); ++held) {
      const std::string line = "value=" + held->second;
      if (matches_wildcard(pattern, held->first) && without_credentials(line, SettingsFormat::lines) == line)
        variables.insert(*held);
    }
  });
  return variables;
}

Strings tool_variable_names() {
  Strings names;
  visit_variable_patterns([&](std::string_view name) {
    if (!contains(name, "*") && std::ranges::count(names, name) == 0) names.emplace_back(name);
  });
  return names;
}

std::set<std::string_view> words_of(const Strings& argv) {
  std::set<std::string_view> words;
  for (std::string_view rest : argv) {
    while (!rest.empty()) {
      const auto word = rest.substr(0, rest.find_first_of(" \t\n;&|()`'\"/"));
      words.insert(word);
      rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    }
  }
  return words;
}

bool is_run_by(const Tool& tool, const std::set<std::string_view>& words) {
  return std::ranges::any_of(split(tool.programs, ' '), [&](auto name) { return words.contains(name); });
}

bool matches_wildcard(std::string_view pattern, std::string_view name) {
  const auto star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  return name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star)) &&
         name.ends_with(pattern.substr(star + 1));
}

}  // namespace opkit
