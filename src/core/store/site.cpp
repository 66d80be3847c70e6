#include "core/store/site.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/manifest/manifest.hpp"
#include "core/store/repository.hpp"

namespace opkit {
namespace {

Environment caller_environment() {
  Environment variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != std::string_view::npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

std::string find_workspace(const std::string& start, const std::string& git_ceilings) {
  const Strings folders = enclosing_folders(start);
  for (const auto& folder : folders) {
    const auto manifest = look_up(join_path(folder, manifest_name));
    if (!manifest) return start;
    if (*manifest) return folder;
  }
  for (const auto ceiling : split(git_ceilings, ':')) {
    const auto real = ceiling.starts_with('/') ? real_path(std::string(ceiling)) : std::nullopt;
    if (real != start && std::ranges::count(folders, real.value_or("")) > 0) return start;
  }
  return folders.size() > 1 && find_repository(start) ? folders.back() : start;
}

std::string find_state(const Site& site) {
  std::string state = site.variable("OPKIT_STATE_DIR");
  if (const auto base = site.variable("XDG_STATE_HOME"); state.empty() && base.starts_with('/'))
    state = base + "/opkit";
  if (state.empty() && !site.home.empty()) state = join_path(site.home, ".local/state/opkit");
  return state.empty() ? state : resolve_path(join_path(site.start, state)).value_or("");
}

}  // namespace

std::string Site::variable(std::string_view name) const {
  const auto found = environment.find(name);
  return found != environment.end() ? found->second : std::string();
}

Result<Site> locate_site(const std::string& folder) {
  auto start = real_path(folder);
  if (!start || !is_folder(*start)) return fail(Outcome::invalid, in_quotes(folder) + " is not a folder");
  Site site;
  site.start = std::move(*start);
  site.environment = caller_environment();
  site.workspace = find_workspace(site.start, site.variable("GIT_CEILING_DIRECTORIES"));
  if (const auto home = site.variable("HOME"); home.starts_with('/'))
    site.home = resolve_path(home).value_or("");
  site.state = find_state(site);
  if (!site.state.empty())
    site.workspace_state = site.state + "/workspaces/" + digest(site.workspace).substr(0, 20);
  return site;
}

Result<void> require_state(const Site& site) {
  if (site.state.empty()) {
    return fail(Outcome::bad_config, "opkit has no state folder", "set HOME or OPKIT_STATE_DIR");
  }
  if (is_within(site.state, site.workspace) || is_within(site.workspace, site.state)) {
    return fail(Outcome::bad_config,
                fmt::format("the state folder {} overlaps the workspace {}", site.state, site.workspace),
                "set OPKIT_STATE_DIR to a folder outside the workspace");
  }
  return {};
}

}  // namespace opkit
