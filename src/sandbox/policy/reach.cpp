#include "sandbox/policy/reach.hpp"

#include <algorithm>
#include <mutex>

#include "core/base/files.hpp"
#include "core/manifest/manifest.hpp"
#include "sandbox/policy/obeyed_paths.hpp"
#include "sandbox/policy/scan.hpp"

namespace opkit {
namespace {

Result<void> check_workspace(const Site& site) {
  const std::string& workspace = site.workspace;
  if (workspace == site.home || workspace == "/" || workspace == "/root" || workspace == "/home") {
    return fail(
        Outcome::denied, workspace + " is too wide to be a workspace",
        "run opkit in a project's folder, or name one with -C; an opkit.toml marks it as the workspace");
  }
  return site.state.empty() ? Result<void>() : require_state(site);
}

// `.git` stands for the repository's data, wherever a worktree or a submodule keeps it.
std::string locate(const Site& site, const Reach& reach, const std::string& spelled) {
  const std::string dot_git = join_path(site.workspace, ".git");
  const std::string normal = normal_path(spelled);
  if (!reach.repository || reach.repository->git_dir.empty() || !is_within(normal, dot_git)) return spelled;
  return join_path(reach.repository->common_dir, relative_to(normal, dot_git));
}

// Asked for each op of a catalog, so the last answer is kept while the manifest is unchanged.
Result<Strings> current_hide_patterns(const std::string& workspace) {
  static std::mutex mutex;
  static auto* const last = new std::pair<std::string, Strings>;  // Never freed: calls may outlast main.
  const std::string stamp = stamp_of(join_path(workspace, manifest_name));
  if (stamp == "-") return Strings();
  const std::scoped_lock lock(mutex);
  if (last->first == workspace + stamp) return last->second;
  return load_hide_patterns(workspace).map([&](Strings patterns) {
    *last = {workspace + stamp, patterns};
    return patterns;
  });
}

bool is_beyond_defaults(const Site& site, const Reach& reach, const PathGrant& grant) {
  if (grant.access == Access::connect || !is_within(grant.path, site.workspace)) return true;
  if (grant.path == site.workspace) return false;
  if (reach.secret_files.covers(grant.spelled) || reach.secret_files.covers(grant.path) ||
      is_closed_folder(grant.path))
    return true;
  if (grant.access != Access::write) return false;
  WriteRules rules = naming_rules(site.workspace, reach.repository);
  // If these cannot be had, the broker lets nothing be written.
  rules.obeyed = obeyed_paths(site, reach.repository).value_or(Strings());
  return std::ranges::any_of(std::array{&grant.spelled, &grant.path}, [&](const std::string* path) {
    return is_within(*path, join_path(site.workspace, ".git")) ||
           guard_by_name(rules, *path, EntryKind::file) != Guard::none;
  });
}

Result<PathGrant> resolve_grant(const Site& site, const Reach& reach, const std::string& written,
                                Access access) {
  const bool from_home = written == "~" || written.starts_with("~/");
  if (from_home && site.home.empty())
    return fail(Outcome::unavailable, "HOME is not set, so " + written + " is nowhere");
  const std::string spelled = from_home ? site.home + written.substr(1) : join_path(site.workspace, written);
  auto path = resolve_path(locate(site, reach, spelled));
  if (!path) return fail(Outcome::denied, in_quotes(written) + " is a loop of links, or cannot be looked at");
  if (is_within(*path, site.state)) {
    return fail(Outcome::denied,
                in_quotes(written) + " is in opkit's state folder, which no command may reach");
  }
  if (*path == "/" || is_within(*path, "/proc") || *path == "/dev") {
    return fail(Outcome::denied, *path + " cannot be granted",
                "name the folders or devices that the command needs");
  }
  if (const auto status = access == Access::connect ? status_of(*path) : std::nullopt;
      access == Access::connect && (!status || !S_ISSOCK(status->st_mode))) {
    return fail(Outcome::unavailable, "there is no socket at " + *path,
                "start the service that listens there");
  }
  PathGrant grant{normal_path(spelled), std::move(*path), access};
  grant.beyond_defaults = is_beyond_defaults(site, reach, grant);
  return grant;
}

// A grant can vouch for a place that `.git` leads to.
void verify_by_grants(const Site& site, const Grants& grants, Reach& reach) {
  if (!reach.repository || reach.repository->unverified.empty()) return;
  Strings granted;
  for (const auto* list : {&grants.read, &grants.write}) {
    for (const auto& written : *list) {
      if (auto grant = resolve_grant(site, reach, written, Access::read)) granted.push_back(grant->path);
    }
  }
  reach.repository = find_repository(site.workspace, granted);
}

std::string ask_for(const Site& site, const PathGrant& grant) {
  const std::string path = spell_path(site, grant.path);
  if (grant.access == Access::connect) return "connect to the socket " + path;
  return fmt::format("{} {}{}", grant.access == Access::write ? "change" : "read", path,
                     is_within(grant.path, site.workspace) ? "" : ", outside the workspace");
}

}  // namespace

Result<Reach> resolve_reach(const Site& site, const Grants& grants) {
  Reach reach{find_repository(site.workspace)};
  verify_by_grants(site, grants, reach);
  if (grants.sandbox) {
    if (auto allowed = check_workspace(site); !allowed) return fail(allowed.error());
    auto patterns = current_hide_patterns(site.workspace);
    if (!patterns) return fail(patterns.error());
    reach.secret_files = {site.workspace, std::move(*patterns)};
  } else {
    reach.asks.emplace_back("run unconfined, with all your files and the network");
  }
  const Strings workspace{"."};
  const Strings& write = grants.effect != Effect::read && grants.write.empty() ? workspace : grants.write;
  for (const auto& [list, access] :
       {std::pair{&grants.read, Access::read}, {&write, Access::write}, {&grants.sockets, Access::connect}}) {
    for (const auto& written : *list) {
      auto grant = resolve_grant(site, reach, written, access);
      if (!grant) return fail(grant.error());
      if (grant->beyond_defaults) reach.asks.push_back(ask_for(site, *grant));
      reach.paths.push_back(std::move(*grant));
    }
  }
  if (grants.network) reach.asks.emplace_back("reach any host on the network");
  for (const auto& host : grants.hosts) reach.asks.push_back("reach the host " + host);
  for (const auto& name : grants.secrets) reach.asks.push_back("get the secret " + name);
  for (const auto& name : grants.pass_env) reach.asks.push_back("get your variable " + name);
  return reach;
}

bool Reach::writes() const {
  return std::ranges::any_of(paths, [](const PathGrant& grant) { return grant.access == Access::write; });
}

WriteRules naming_rules(const std::string& workspace, const std::optional<Repository>& repository) {
  WriteRules rules{.workspace = workspace, .git_folders = {join_path(workspace, ".git")}};
  if (repository && !repository->git_dir.empty() && repository->common_dir != rules.git_folders[0])
    rules.git_folders.insert(rules.git_folders.begin(), repository->common_dir);
  return rules;
}

std::string spell_path(const Site& site, std::string_view path) {
  if (is_within(path, site.workspace)) return relative_to(path, site.workspace);
  if (site.home.size() > 1 && is_within(path, site.home))
    return "~" + std::string(path.substr(site.home.size()));
  return std::string(path);
}

}  // namespace opkit
