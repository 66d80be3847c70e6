#include "call/remotes.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"
#include "core/store/secrets.hpp"

namespace opkit {
namespace {

// git says "transport 'not-a-trusted-remote' not allowed".
constexpr std::string_view dead_end = "url.not-a-trusted-remote::.insteadOf";

constexpr auto inert_git_settings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"core.hooksPath", "/dev/null"},
    {"core.fsmonitor", "false"},
    {"core.alternateRefsCommand", "true"},
    {"core.askPass", ""},
    {"credential.helper", ""},
    {"gc.auto", "0"},
    {"maintenance.auto", "false"},
    {"gpg.program", "false"},
    {"gpg.ssh.program", "false"},
    {"gpg.x509.program", "false"},
    {"gpg.ssh.defaultKeyCommand", "false"},
    {"submodule.recurse", "false"},
    {"fetch.recurseSubmodules", "no"},
    {"push.recurseSubmodules", "no"},
    {"diff.ignoreSubmodules", "all"},
    // Like grafts and replacements, this could make a forced push look like a fast-forward.
    {"core.commitGraph", "false"},
    // git runs itself in a nested repository, whose settings a command may have written. No setting forbids
    // that, but this one, which the last value decides, stops git from starting. Only our own mends it.
    {"feature.experimental", "opkit keeps this call out of nested repositories"},
});

// ssh cannot look up a name in the sandbox, and knows no HTTP proxy.
constexpr std::string_view ssh_tunnel = R"sh(case $1 in *:*) set -- "[$1]" "$2" ;; esac
exec 3<>"/dev/tcp/127.0.0.1/${http_proxy##*:}" || exit
printf 'CONNECT %s:%s HTTP/1.1\r\n\r\n' "$1" "$2" >&3
read -r _ status reason <&3
[ "$status" = 200 ] || { echo "opkit: cannot reach $1:$2: $reason" >&2; exit 1; }
while read -r line <&3 && [ "$line" != $'\r' ]; do :; done
exec 4<&0
cat <&4 >&3 2>/dev/null &
exec cat <&3
)sh";

// The settings name these programs, but the workspace's `.gitattributes` chooses them, and they may be its
// scripts. To skip one would silently write other content, so it fails.
std::string without_drivers(const std::vector<GitConfigEntry>& settings) {
  constexpr std::string_view refusal =
      "echo 'opkit: this op runs no filter or merge driver; use git fetch, then merge or rebase' >&2; false";
  std::string config;
  for (const auto& entry : settings) {
    const std::string& key = entry.key;
    const std::string section = key.substr(0, key.rfind('.'));
    const bool is_filter = key.starts_with("filter.");
    if (is_filter) config += git_config_entry(section + ".required", "true");
    if ((is_filter && !key.ends_with(".required")) ||
        (key.starts_with("merge.") && key.ends_with(".driver")) ||
        (key.starts_with("diff.") && (key.ends_with(".textconv") || key.ends_with(".command"))))
      config += git_config_entry(key, refusal);
  }
  return config;
}

// Remotes can be added while the op runs, so this goes by URL. git rewrites a URL by its longest listed
// start: every URL leads to a dead end, a trusted one to itself, and any that goes on from there to the dead
// end again.
std::string only_trusted_urls(const std::vector<GitRemote>& remotes) {
  std::string config = git_config_entry(dead_end, "");
  std::set<std::string> written;
  std::set<std::string> dead_pushes;
  for (const auto& remote : remotes) {
    config += git_config_entry("remote." + remote.name + ".mirror", "false");
    for (const auto* addresses : {&remote.fetch, &remote.push}) {
      for (const auto& address : *addresses) {
        const bool is_new = written.insert(address.written).second;
        if (is_new) config += git_config_entry("url." + address.url + ".insteadOf", address.written);
        if (is_new || addresses != &remote.push) continue;
        config += git_config_entry("url." + address.url + ".pushInsteadOf", address.written);
        dead_pushes.insert(address.written);
      }
    }
  }
  for (const auto& url : written) {
    for (int next = 1; next <= UCHAR_MAX; ++next) {
      const std::string longer = url + static_cast<char>(next);
      if (written.contains(longer)) continue;
      config += git_config_entry(dead_end, longer);
      if (dead_pushes.contains(url))
        config += git_config_entry("url.not-a-trusted-remote::.pushInsteadOf", longer);
    }
  }
  return config;
}

// `fetch --all` leaves them out. An `origin` that the settings lack, git would take from .git/remotes.
std::string without_other_remotes(const std::vector<GitConfigEntry>& settings, const Trust& trust) {
  std::string config;
  if (git_config_value(settings, "remote.origin.url").empty()) {
    config += git_config_entry("remote.origin.url", "origin") +
              git_config_entry("remote.origin.skipFetchAll", "true");
  }
  for (const auto& entry : settings) {
    constexpr std::string_view section = "remote.";
    if (!entry.key.starts_with(section) || !entry.key.ends_with(".url")) continue;
    const std::string remote = entry.key.substr(0, entry.key.rfind('.'));
    if (remote.size() > section.size() && !is_trusted_remote(trust, remote.substr(section.size())))
      config += git_config_entry(remote + ".skipFetchAll", "true");
  }
  return config;
}

// Public remotes need no token, so a missing one is said only once a server asks.
std::string token_helper(const Context& context, const std::vector<GitRemote>& remotes, Grants& grants) {
  const Strings named = std::exchange(grants.secrets, {});
  const auto remote = std::ranges::find_if(remotes, [](const auto& one) { return !one.token_site.empty(); });
  if (named.empty() || remote == remotes.end()) return "";
  if (!available_secrets(context, named).empty()) grants.secrets = named;
  return git_config_entry(
      "credential." + remote->token_site + ".helper",
      grants.secrets.empty()
          ? fmt::format("!echo 'opkit: the user can store a token with `opkit secret set {}`' >&2; :",
                        named[0])
          : fmt::format(R"(!printf 'username=x-access-token\npassword=%s\n' "${}"; :)", named[0]));
}

void lend_ssh(const Context& context, Op& op, Plan& plan) {
  const std::string agent = context.variable("SSH_AUTH_SOCK");
  if (const auto status = status_of(agent); agent.starts_with('/') && status && S_ISSOCK(status->st_mode))
    op.grants.sockets.push_back(agent);
  plan.home_files[".ssh-tunnel"] = ssh_tunnel;
  plan.home_files[".ssh-known-hosts"] = read_file(context.home + "/.ssh/known_hosts", 16 * mib).value_or("");
  op.env["GIT_SSH_COMMAND"] =
      R"(ssh -F /dev/null -o BatchMode=yes -o StrictHostKeyChecking=yes -o UpdateHostKeys=no )"
      R"(-o "UserKnownHostsFile=$HOME/.ssh-known-hosts" -o 'ProxyCommand=bash "$HOME/.ssh-tunnel" %h %p')";
}

Result<void> check_named_remote(const Trust& trust, const Plan& plan) {
  if (plan.words.operands.empty() || is_trusted_remote(trust, plan.words.operands[0])) return {};
  const Strings names = names_of(trust.remotes());
  return fail(Outcome::denied,
              fmt::format("{} is not a remote that {} was trusted with", in_quotes(plan.words.operands[0]),
                          plan.op->name),
              fmt::format("it has {}; the user can add an HTTP or ssh remote with `opkit trust {}`",
                          names.empty() ? "none" : printable(join(names, ", ")), plan.op->name));
}

Result<void> grant_remotes(const Context& context, const Trust& trust, Op& op, Plan& plan) {
  for (const auto& remote : trust.remotes()) {
    for (const auto* addresses : {&remote.fetch, &remote.push}) {
      for (const auto& address : *addresses) {
        if (std::ranges::count(op.grants.hosts, address.host) == 0) op.grants.hosts.push_back(address.host);
      }
    }
  }
  if (std::ranges::any_of(trust.remotes(), &GitRemote::uses_ssh)) lend_ssh(context, op, plan);
  return resolve_grants(context, op.grants).map([&](ResolvedGrants wider) {
    wider.asks = std::move(plan.resolved_grants.asks);
    plan.resolved_grants = std::move(wider);
  });
}

// Those that the subcommand would have run in a plain shell.
void note_skipped_hooks(const std::vector<GitConfigEntry>& settings, const Repository& checkout, Plan& plan) {
  constexpr auto hooks =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"push", "pre-push"},
                                                                    {"pull", "pre-merge-commit"},
                                                                    {"pull", "post-merge"},
                                                                    {"pull", "pre-rebase"},
                                                                    {"pull", "post-rewrite"}});
  const std::string chosen = git_config_value(settings, "core.hookspath");
  const std::string folder =
      chosen.empty() ? checkout.common_dir + "/hooks" : join_path(checkout.root, chosen);
  Strings skipped;
  for (const auto& [subcommand, hook] : hooks) {
    if (plan.argv.size() > 1 && plan.argv[1] == subcommand &&
        access(join_path(folder, hook).c_str(), X_OK) == 0)
      skipped.emplace_back(hook);
  }
  if (!skipped.empty())
    plan.notes.push_back(
        fmt::format("{} runs no hooks, so it left out {}", plan.op->name, join(skipped, ", ")));
}

}  // namespace

bool is_trusted_remote(const Trust& trust, const std::string& name) {
  return std::ranges::count(trust.remotes(), name, &GitRemote::name) > 0;
}

Result<void> bind_remotes(const Context& context, const Trust& trust, Plan& plan) {
  if (plan.op->remotes == RemoteAccess::none) return {};
  const bool reaches = plan.op->remotes == RemoteAccess::reach;
  if (auto named = reaches ? check_named_remote(trust, plan) : Result<void>(); !named) return named;
  const auto checkout = checkout_at(plan.cwd, plan.resolved_grants.repository);
  const auto settings = read_git_config(context, checkout);
  if (!settings) return fail(settings.error());

  auto op = std::make_shared<Op>(*plan.op);
  std::string config;
  for (const auto& [key, value] : inert_git_settings) config += git_config_entry(key, value);
  config += without_drivers(*settings) + only_trusted_urls(trust.remotes());
  if (checkout) {
    config += git_include_for(checkout->git_dir, ".gitconfig-own");
    note_skipped_hooks(*settings, *checkout, plan);
  }
  if (reaches) {
    config += without_other_remotes(*settings, trust) + token_helper(context, trust.remotes(), op->grants);
    if (auto granted = grant_remotes(context, trust, *op, plan); !granted) return granted;
  }
  plan.home_files[".gitconfig-remotes"] = std::move(config);
  plan.home_files[".gitconfig-own"] = git_config_entry("feature.experimental", "false");
  // As a parameter, it comes after the repository's own settings.
  op->env["GIT_CONFIG_PARAMETERS"] = "'include.path=~/.gitconfig-remotes'";
  op->env["GIT_ALLOW_PROTOCOL"] = reaches ? "https:http:ssh" : "";
  op->env["GIT_DIR"] = checkout ? checkout->git_dir : "/dev/null";
  if (checkout) op->env["GIT_WORK_TREE"] = checkout->root;
  op->env["GIT_NO_REPLACE_OBJECTS"] = "1";
  op->env["GIT_GRAFT_FILE"] = "/dev/null/none";
  plan.declared = std::exchange(plan.op, std::move(op));
  return {};
}

}  // namespace opkit
