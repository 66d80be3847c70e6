#include "sandbox/policy/confinement.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "sandbox/policy/git_config_rules.hpp"
#include "sandbox/policy/git_settings.hpp"
#include "sandbox/policy/guarded.hpp"
#include "sandbox/policy/hidden_files.hpp"
#include "sandbox/policy/obeyed_paths.hpp"
#include "sandbox/policy/system_view.hpp"
#include "sandbox/proxy/socket_files.hpp"

namespace opkit {
namespace {

class Confiner {
 public:
  Confiner(const Context& context, const ResolvedGrants& resolved_grants)
      : context_(context), resolved_grants_(resolved_grants), view_(system_view(context)) {}

  Result<Confinement> confine(const Grants& grants, const std::string& program,
                              const ConfinementOptions& options) && {
    policy().workspace = context_.workspace;
    writes_git_ = resolved_grants_.writes_git && options.brokered;
    allow_tree(context_.workspace);
    allow_repository(name_of(program) == "git");
    if (!program.empty()) show_toolchain_of(context_, view_, program);
    if (grants.network) show(policy(), "/etc/resolv.conf");
    for (const auto& grant : resolved_grants_.paths) {
      allow(grant.path, grant.access);
      if (grant.spelled != grant.path) policy().links.emplace(grant.spelled, grant.path);
    }
    pass_git_settings(!options.lasting.empty());
    protect_git_folder();
    if (!options.brokered && resolved_grants_.writes()) protect_without_broker();
    hide_secrets(options);
    hide_git_credentials();
    if (grants.secrets.empty() && !result_.holds_secrets) {
      add_cache();
    } else {
      policy().shares_memory_files = false;
    }
    if (grants.secrets.empty() && !holds_own_secrets_) policy().lasting = options.lasting;
    if (fault_) return fail(*fault_);
    result_.policy = std::move(policy());
    result_.tool_places = std::move(view_.tool_places);
    return std::move(result_);
  }

 private:
  Policy& policy() { return view_.policy; }

  // The first failure is kept, and then blocks the call.
  template <class Value>
  Value known(Result<Value> answer) {
    if (answer) return std::move(*answer);
    if (!fault_) fault_ = std::move(answer.error());
    return {};
  }

  std::string resolved(std::string_view path, const std::string& from = "/") {
    if (auto real = resolve_path(path, from)) return std::move(*real);
    // A loop of links leads nowhere, and its first link is guarded.
    std::string spelled = join_path(from, path);
    if (known(look_up(spelled, Links::follow)))
      known<int>(fail(Outcome::unavailable, "cannot tell where " + spelled + " leads"));
    return spelled;
  }

  template <class Visit>
  void visit_rules_below(const std::string& path, Visit visit) {
    const std::string inside = path + '/';
    for (auto rule = policy().paths.lower_bound(inside);
         rule != policy().paths.end() && rule->first.starts_with(inside); ++rule) {
      visit(rule->first, rule->second);
    }
  }

  void allow(const std::string& path, Access access) {
    if (access == Access::connect || policy().access_to(path) < access) policy().paths[path] = access;
    visit_rules_below(path, [&](const std::string& /*below*/, Access& held) {
      if (held == Access::read) held = std::max(held, access);
    });
  }

  void allow_tree(const std::string& root) {
    allow(root, Access::read);
    trees_.push_back(root);
    if (is_within(context_.home, root)) policy().paths.emplace(context_.home, Access::hidden);
  }

  [[nodiscard]] bool has_git_data() const {
    return resolved_grants_.repository && !resolved_grants_.repository->git_dir.empty();
  }

  // Above the workspace, git needs the whole tree or would report the rest as deleted. Other programs get
  // none of it.
  void allow_repository(bool for_git) {
    if (!has_git_data()) return;
    const Repository& repository = *resolved_grants_.repository;
    if (repository.root != context_.workspace) {
      const bool granted = named_access(repository.common_dir) != Access::hidden ||
                           named_access(repository.root) != Access::hidden;
      if ((!for_git && !granted) || is_within(context_.home, repository.root) || repository.root == "/")
        return;
      allow_tree(repository.root);
    }
    allow(repository.common_dir, writes_git_ ? Access::write : Access::read);
  }

  void pass_git_settings(bool home_is_shared) {
    const GitSettings settings = git_settings(context_, resolved_grants_.repository);
    const bool writes_git =
        has_git_data() &&
        (writes_git_ || named_access(resolved_grants_.repository->common_dir) == Access::write);
    policy().home_files = git_home_files(settings, context_.workspace, resolved_grants_.repository,
                                         writes_git ? Access::write : Access::read, home_is_shared);
    show(policy(), settings.ignore_file);
  }

  [[nodiscard]] Access named_access(std::string_view path) const {
    Access most = Access::hidden;
    for (const auto& grant : resolved_grants_.paths) {
      if (grant.beyond_defaults && grant.path == path) most = std::max(most, grant.access);
    }
    return most;
  }

  // Lowers a path and all below it, except as far as a grant names them.
  void guard(const std::string& path, Access most) {
    most = std::max(most, named_access(path));
    if (policy().access_to(path) > most) {
      for (const auto& grant : resolved_grants_.paths) {
        if (grant.beyond_defaults && is_within(grant.path, path))
          policy().paths.emplace(grant.path, policy().access_to(grant.path));
      }
      policy().paths[path] = most;
    }
    visit_rules_below(path, [&](const std::string& below, Access& held) {
      held = std::min(held, std::max(most, named_access(below)));
    });
  }

  void protect_git_folder() {
    if (has_git_data() && !writes_git_) guard(resolved_grants_.repository->common_dir, Access::read);
  }

  void protect_without_broker() {
    Strings paths = known(obeyed_paths(context_, resolved_grants_.repository));
    for (const auto name : protected_names) paths.push_back(resolved(name, context_.workspace));
    for (const auto& path : paths) {
      if (policy().access_to(path) != Access::write || named_access(path) == Access::write) continue;
      if (known(look_up(path))) {
        guard(path, Access::read);
      } else if (name_of(path) != ".git") {
        result_.absent_protected.push_back(path);
      }
    }
    if (!has_git_data()) return;
    // No mount can keep a command from adding to git's folder, so only a grant of what git obeys opens it.
    const std::string& common = resolved_grants_.repository->common_dir;
    const bool is_open = named_access(common + "/config") == Access::write &&
                         named_access(resolved("hooks", common)) == Access::write;
    if (!is_open && policy().access_to(common) == Access::write) policy().paths[common] = Access::read;
  }

  void hide_git_credentials() {
    if (!has_git_data() || policy().access_to(resolved_grants_.repository->common_dir) == Access::hidden)
      return;
    const Repository& repository = *resolved_grants_.repository;
    hide_credentials_in(repository.common_dir + "/config");
    hide_credentials_in(repository.git_dir + "/config.worktree");
    for (Strings folders{repository.git_dir + "/modules"}; !folders.empty();) {
      const std::string folder = std::move(folders.back());
      folders.pop_back();
      for (const auto& entry : known(list_folder(folder))) {
        const std::string path = join_path(folder, entry.name);
        if (entry.type != EntryType::folder) continue;
        const bool is_repository = known(look_up(path + "/HEAD")).has_value();
        if (is_repository) hide_credentials_in(path + "/config");
        folders.push_back(is_repository ? path + "/modules" : path);
      }
    }
  }

  void hide_credentials_in(const std::string& file) {
    const std::string settings = known(read_file_or_nothing(file, 16 * mib));
    std::string shown = redact_git_config(settings);
    if (shown == settings) return;
    const std::string path = resolved(file);
    hide_real_path(path);
    if (policy().access_to(path) == Access::hidden) result_.redacted[path] = std::move(shown);
  }

  void hide_real_path(const std::string& path) {
    for (const auto& grant : resolved_grants_.paths) {
      if (!grant.beyond_defaults || !is_within(grant.path, path)) continue;
      result_.holds_secrets = true;
      holds_own_secrets_ = holds_own_secrets_ || !grant.is_standing;
    }
    if (!is_within(context_.workspace, path)) guard(path, Access::hidden);
  }

  void hide(const std::string& spelled) {
    const auto status = look_up(spelled, Links::follow);
    // What lies in a closed folder is hidden with that folder.
    for (auto above = parent_of(spelled); !status && above.size() > 1; above = parent_of(above)) {
      if (!is_closed_folder(std::string(above))) continue;
      hide_real_path(resolved(above));
      return;
    }
    if (known(status)) hide_real_path(resolved(spelled));
  }

  // A copy can only stand where the command's home is its own.
  void hide_credentials_of(const FoundPlace& found) {
    if (!found.holds_credential()) return;
    hide(found.path);
    if (found.cleaned && !context_.home.empty() && is_within(found.path, context_.home) &&
        policy().access_to(parent_of(found.path)) == Access::hidden &&
        policy().access_to(resolved(found.path)) == Access::hidden)
      policy().home_files.emplace(relative_to(found.path, context_.home), *found.cleaned);
  }

  // Only a server of the host's needs hiding. One that starts later makes a new file.
  static bool is_harmless_socket(const std::string& path, const std::string& loopback) {
    const auto status = link_status_of(path);
    const Fd file = status && S_ISSOCK(status->st_mode) ? Fd::open(path, O_PATH | O_NOFOLLOW) : Fd();
    return file && SocketFiles(OwnLoopback(loopback)).server_of(file) != SocketFiles::Server::host;
  }

  void hide_secrets(const ConfinementOptions& options) {
    const auto hide_in = [&](const ScannedTree& tree, const SecretFiles& secret_files) {
      for (const auto& path : known(find_hidden_files(context_, tree, secret_files, options.watcher))) {
        if (!is_harmless_socket(path, options.loopback)) hide_real_path(path);
      }
    };
    for (const auto& root : trees_) hide_in({root}, resolved_grants_.secret_files);
    for (const auto& folder : view_.own_folders) hide_in({folder, 1}, {});
    for (const auto name : home_credentials) {
      const std::string path = join_path(context_.home, name);
      if (!context_.home.empty() && view_.home.may_exist(path)) hide(path);
    }
    for (const auto& found : view_.tool_places) hide_credentials_of(found);
    if (geteuid() == 0) {
      for (const auto path : root_credentials) hide(std::string(path));
    }
    // Made first, or a command that may write above it could make it.
    if (!context_.state.empty() && policy().access_to(context_.state) != Access::hidden) {
      std::ignore = make_folders(context_.state);
      policy().paths[context_.state] = Access::hidden;
    }
  }

  // Every call of the workspace can read it, so one that holds a secret gets none.
  void add_cache() {
    if (context_.state.empty() || !context_.keeps_records) return;
    std::string cache = context_.workspace_state + "/cache";
    if (!make_folders(cache)) return;
    policy().paths[cache] = Access::write;
    policy().cache = std::move(cache);
  }

  const Context& context_;
  const ResolvedGrants& resolved_grants_;
  SystemView view_;
  Confinement result_;
  std::optional<Error> fault_;
  bool writes_git_ = false;
  bool holds_own_secrets_ = false;
  Strings trees_;
};

}  // namespace

Result<Confinement> confine(const Context& context, const ResolvedGrants& resolved_grants,
                            const Grants& grants, const std::string& program,
                            const ConfinementOptions& options) {
  return Confiner(context, resolved_grants).confine(grants, program, options);
}

WriteRules write_rules_for(const Context& context, const ResolvedGrants& resolved_grants,
                           const Policy& policy, const Strings& scratch_folders) {
  WriteRules rules = naming_rules(policy.workspace, resolved_grants.repository);
  for (const auto& [path, access] : policy.paths) {
    if (policy.stand_ins.contains(path)) continue;
    const Zone shown = access == Access::write ? Zone::granted : Zone::read_only;
    rules.zones[path] = access == Access::hidden ? Zone::hidden : shown;
    // Beside a path outside the workspace, a view holds nothing back from the disk.
    const bool may_have_drafts = is_within(path, policy.workspace) || policy.overlays.empty();
    if (access == Access::write && may_have_drafts && path != policy.cache &&
        !is_within(policy.workspace, path) && std::ranges::count(rules.git_folders, path) == 0)
      rules.narrow_grants.push_back({path, is_folder(path)});
  }
  for (const auto& folder : scratch_folders) rules.zones[folder] = Zone::scratch;
  if (!policy.cache.empty()) rules.zones[policy.cache] = Zone::scratch;
  for (const auto& grant : resolved_grants.paths) {
    if (grant.access == Access::write && grant.beyond_defaults)
      rules.lifted.push_back(join_path(policy.workspace, relative_to(grant.path, context.workspace)));
  }
  return rules;
}

}  // namespace opkit
