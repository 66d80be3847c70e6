#include "core/store/context.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/manifest/manifest.hpp"
#include "core/store/pinned_context.hpp"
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

std::string find_state(const Context& context) {
  std::string state = context.variable("OPKIT_STATE_DIR");
  if (const auto base = context.variable("XDG_STATE_HOME"); state.empty() && base.starts_with('/'))
    state = base + "/opkit";
  if (state.empty() && !context.home.empty()) state = join_path(context.home, ".local/state/opkit");
  return state.empty() ? state : resolve_path(join_path(context.start, state)).value_or("");
}

}  // namespace

std::string Context::variable(std::string_view name) const {
  const auto found = environment.find(name);
  return found != environment.end() ? found->second : std::string();
}

Result<Context> locate_context(const std::string& folder) { return pinned_context(folder, {}); }

Result<Context> pinned_context(const std::string& folder, std::string workspace) {
  auto start = real_path(folder);
  if (!start || !is_folder(*start)) return fail(Outcome::invalid, in_quotes(folder) + " is not a folder");
  Context context;
  context.start = std::move(*start);
  context.environment = caller_environment();
  if (workspace.empty())
    workspace = find_workspace(context.start, context.variable("GIT_CEILING_DIRECTORIES"));
  context.workspace = std::move(workspace);
  if (const auto home = context.variable("HOME"); home.starts_with('/'))
    context.home = resolve_path(home).value_or("");
  context.state = find_state(context);
  if (!context.state.empty())
    context.workspace_state = context.state + "/workspaces/" + digest(context.workspace).substr(0, 20);
  return context;
}

Result<void> require_state(const Context& context) {
  if (context.state.empty()) {
    return fail(Outcome::bad_config, "opkit has no state folder", "set HOME or OPKIT_STATE_DIR");
  }
  if (is_within(context.state, context.workspace) || is_within(context.workspace, context.state)) {
    return fail(
        Outcome::bad_config,
        fmt::format("the state folder {} overlaps the workspace {}", context.state, context.workspace),
        "set OPKIT_STATE_DIR to a folder outside the workspace");
  }
  return {};
}

}  // namespace opkit
