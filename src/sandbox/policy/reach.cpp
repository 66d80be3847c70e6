#include "sandbox/policy/reach.hpp"

#include <algorithm>
#include <mutex>

#include "core/base/files.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/names.hpp"
#include "sandbox/policy/guarded.hpp"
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
  const auto guarded = [&](std::string_view path) {
    if (reach.secret_files.covers(path)) return true;
    return grant.access == Access::write && std::ranges::any_of(protected_names, [&](std::string_view name) {
             return is_within(path, join_path(site.workspace, name));
           });
  };
  return guarded(grant.spelled) || guarded(grant.path) || is_closed_folder(grant.path);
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
  grant.kind_is_guessed = !written.ends_with('/');
  grant.is_file = grant.kind_is_guessed && is_file_name(name_of(grant.path));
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

bool is_file_name(std::string_view name) {
  constexpr std::string_view usual_files =
      "LICENSE LICENCE COPYING NOTICE README AUTHORS CHANGELOG VERSION CODEOWNERS Makefile Dockerfile "
      "Gemfile Procfile justfile .gitattributes .gitmodules .editorconfig .coverage";
  const bool is_settings = name.starts_with('.') && (name.ends_with("ignore") || name.ends_with("rc"));
  return is_secret_name(name) || name.find('.', 1) != std::string_view::npos || is_settings ||
         is_among(name, usual_files);
}

std::string spell_path(const Site& site, std::string_view path) {
  if (is_within(path, site.workspace)) return relative_to(path, site.workspace);
  if (site.home.size() > 1 && is_within(path, site.home))
    return "~" + std::string(path.substr(site.home.size()));
  return std::string(path);
}

}  // namespace opkit
