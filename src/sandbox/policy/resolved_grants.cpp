#include "sandbox/policy/resolved_grants.hpp"

#include <algorithm>
#include <mutex>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "core/manifest/manifest.hpp"
#include "sandbox/policy/git_config_rules.hpp"
#include "sandbox/policy/obeyed_paths.hpp"
#include "sandbox/policy/scan.hpp"

namespace opkit {
namespace {

Result<void> check_workspace(const Context& context) {
  const std::string& workspace = context.workspace;
  if (workspace == context.home || workspace == "/" || workspace == "/root" || workspace == "/home") {
    return fail(
        Outcome::denied, workspace + " is too wide to be a workspace",
        "run opkit in a project's folder, or name one with -C; an opkit.toml marks it as the workspace");
  }
  return context.state.empty() ? Result<void>() : require_state(context);
}

// `.git` stands for the repository's data, wherever a worktree or a submodule keeps it.
std::string locate(const Context& context, const ResolvedGrants& resolved_grants,
                   const std::string& spelled) {
  const std::string dot_git = join_path(context.workspace, ".git");
  const std::string normal = normal_path(spelled);
  if (!resolved_grants.repository || resolved_grants.repository->git_dir.empty() ||
      !is_within(normal, dot_git))
    return spelled;
  return join_path(resolved_grants.repository->common_dir, relative_to(normal, dot_git));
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

bool is_beyond_defaults(const Context& context, const ResolvedGrants& resolved_grants,
                        const PathGrant& grant) {
  if (grant.access == Access::connect || !is_within(grant.path, context.workspace)) return true;
  if (grant.path == context.workspace) return false;
  if (resolved_grants.secret_files.covers(grant.spelled) || resolved_grants.secret_files.covers(grant.path) ||
      is_closed_folder(grant.path))
    return true;
  WriteRules rules = naming_rules(context.workspace, resolved_grants.repository);
  if (grant.access != Access::write) {
    if (guard_by_name(rules, grant.path, EntryKind::file) != Guard::git_settings) return false;
    const std::string settings = read_file(grant.path, 16 * mib).value_or("");
    return redact_git_config(settings) != settings;  // Then it is hidden.
  }
  // If these cannot be had, the broker lets nothing be written.
  rules.obeyed = obeyed_paths(context, resolved_grants.repository).value_or(Strings());
  return std::ranges::any_of(std::array{&grant.spelled, &grant.path}, [&](const std::string* path) {
    return is_within(*path, join_path(context.workspace, ".git")) ||
           guard_by_name(rules, *path, EntryKind::file) != Guard::none;
  });
}

Result<PathGrant> resolve_grant(const Context& context, const ResolvedGrants& resolved_grants,
                                const std::string& written, Access access) {
  const bool from_home = written == "~" || written.starts_with("~/");
  if (from_home && context.home.empty())
    return fail(Outcome::unavailable, "HOME is not set, so " + written + " is nowhere");
  const std::string spelled =
      from_home ? context.home + written.substr(1) : join_path(context.workspace, written);
  auto path = resolve_path(locate(context, resolved_grants, spelled));
  if (!path) return fail(Outcome::denied, in_quotes(written) + " is a loop of links, or cannot be looked at");
  if (is_within(*path, context.state)) {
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
  grant.beyond_defaults = is_beyond_defaults(context, resolved_grants, grant);
  return grant;
}

// A grant can vouch for a place that `.git` leads to.
void verify_by_grants(const Context& context, const Grants& grants, ResolvedGrants& resolved_grants) {
  if (!resolved_grants.repository || resolved_grants.repository->unverified.empty()) return;
  Strings granted;
  for (const auto* list : {&grants.read, &grants.write}) {
    for (const auto& written : *list) {
      if (auto grant = resolve_grant(context, resolved_grants, written, Access::read))
        granted.push_back(grant->path);
    }
  }
  resolved_grants.repository = find_repository(context.workspace, granted);
}

std::string ask_for(const Context& context, const PathGrant& grant) {
  const std::string path = spell_path(context, grant.path);
  if (grant.access == Access::connect) return "connect to the socket " + path;
  return fmt::format("{} {}{}", grant.access == Access::write ? "change" : "read", path,
                     is_within(grant.path, context.workspace) ? "" : ", outside the workspace");
}

}  // namespace

Result<ResolvedGrants> resolve_grants(const Context& context, const Grants& grants) {
  ResolvedGrants resolved_grants{find_repository(context.workspace)};
  verify_by_grants(context, grants, resolved_grants);
  if (grants.sandbox) {
    if (auto allowed = check_workspace(context); !allowed) return fail(allowed.error());
    auto patterns = current_hide_patterns(context.workspace);
    if (!patterns) return fail(patterns.error());
    resolved_grants.secret_files = {context.workspace, std::move(*patterns)};
  } else {
    resolved_grants.asks.emplace_back("run unconfined, with all your files and the network");
  }
  const Strings workspace{"."};
  const Strings& write = grants.effect != Effect::read && grants.write.empty() ? workspace : grants.write;
  for (const auto& [list, access] :
       {std::pair{&grants.read, Access::read}, {&write, Access::write}, {&grants.sockets, Access::connect}}) {
    for (const auto& written : *list) {
      auto grant = resolve_grant(context, resolved_grants, written, access);
      if (!grant) return fail(grant.error());
      if (grant->beyond_defaults) resolved_grants.asks.push_back(ask_for(context, *grant));
      resolved_grants.paths.push_back(std::move(*grant));
    }
  }
  if (grants.network) resolved_grants.asks.emplace_back("reach any host on the network");
  for (const auto& host : grants.hosts) resolved_grants.asks.push_back("reach the host " + host);
  for (const auto port : grants.publish)
    resolved_grants.asks.push_back(fmt::format("offer its port {} to programs on this machine", port));
  for (const auto& name : grants.secrets) resolved_grants.asks.push_back("get the secret " + name);
  for (const auto& name : grants.pass_env) resolved_grants.asks.push_back("get your variable " + name);
  return resolved_grants;
}

bool ResolvedGrants::writes() const {
  return std::ranges::any_of(paths, [](const PathGrant& grant) { return grant.access == Access::write; });
}

WriteRules naming_rules(const std::string& workspace, const std::optional<Repository>& repository) {
  WriteRules rules{.workspace = workspace, .git_folders = {join_path(workspace, ".git")}};
  if (repository && !repository->git_dir.empty() && repository->common_dir != rules.git_folders[0])
    rules.git_folders.insert(rules.git_folders.begin(), repository->common_dir);
  return rules;
}

std::string spell_path(const Context& context, std::string_view path) {
  if (is_within(path, context.workspace)) return relative_to(path, context.workspace);
  if (context.home.size() > 1 && is_within(path, context.home))
    return "~" + std::string(path.substr(context.home.size()));
  return std::string(path);
}

}  // namespace opkit
