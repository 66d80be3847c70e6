#include "sandbox/policy/git_signing.hpp"

#include <unistd.h>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "sandbox/policy/git_settings.hpp"

namespace opkit {
namespace {

std::string gnupg_home(const Context& context) {
  const std::string chosen = context.variable("GNUPGHOME");
  return chosen.starts_with('/') ? chosen : context.home + "/.gnupg";
}

// The setting names a file that the command cannot see. With the public key spelled out, git asks the agent.
std::optional<std::string> public_ssh_key(const Context& context, const ResolvedGrants& resolved_grants) {
  const auto config = read_git_config(context, resolved_grants.repository);
  if (!config || git_config_value(*config, "gpg.format") != "ssh") return std::nullopt;
  const std::string named = git_config_value(*config, "user.signingkey");
  const std::string path =
      named.starts_with("~/") ? context.home + named.substr(1) : join_path(context.workspace, named);
  const auto text = read_file(path.ends_with(".pub") ? path : path + ".pub", 64 * kib);
  if (!text) return std::nullopt;
  const auto words = split(trim(*text), ' ');
  if (words.size() < 2 || !words[1].starts_with("AAAA")) return std::nullopt;
  return fmt::format("key::{} {}", words[0], words[1]);
}

void lend_gnupg(const Context& context, const std::string& socket, Policy& policy) {
  const auto put_in_home = [&](const char* name, const std::string& real) {
    if (std::string usual = join_path(context.home + "/.gnupg", name); usual != real)
      policy.links.emplace(std::move(usual), real);
  };
  put_in_home("S.gpg-agent", socket);
  for (const char* name : {"pubring.kbx", "pubring.gpg", "trustdb.gpg"}) {
    const auto real = real_path(join_path(gnupg_home(context), name));
    if (!real) continue;
    policy.paths.emplace(*real, Access::read);
    put_in_home(name, *real);
  }
}

}  // namespace

Variables lend_signing_agent(const Context& context, const ResolvedGrants& resolved_grants, Policy& policy) {
  Variables variables;
  for (const auto& grant : resolved_grants.paths) {
    if (grant.access != Access::connect) continue;
    if (grant.path == real_path(context.variable("SSH_AUTH_SOCK"))) {
      variables["SSH_AUTH_SOCK"] = grant.path;
      // Set through the environment, which overrides the repository's config; a file in the home would not.
      if (const auto key = public_ssh_key(context, resolved_grants)) {
        variables.insert({{"GIT_CONFIG_COUNT", "1"},
                          {"GIT_CONFIG_KEY_0", "user.signingkey"},
                          {"GIT_CONFIG_VALUE_0", *key}});
      }
    } else if (name_of(grant.path) == "S.gpg-agent" && context.home.size() > 1) {
      lend_gnupg(context, grant.path, policy);
    }
  }
  return variables;
}

SigningAgent find_signing_agent(const Context& context, const ResolvedGrants& resolved_grants) {
  const auto config = read_git_config(context, resolved_grants.repository);
  if (config && git_config_value(*config, "gpg.format") == "ssh")
    return {real_path(context.variable("SSH_AUTH_SOCK")), "start ssh-agent and give it the key with ssh-add"};
  auto socket = real_path(gnupg_home(context) + "/S.gpg-agent");
  if (!socket && context.variable("GNUPGHOME").empty())
    socket = real_path(fmt::format("/run/user/{}/gnupg/S.gpg-agent", getuid()));
  return {socket, "run `gpgconf --launch gpg-agent`; `gpgconf --list-dirs agent-socket` names its socket"};
}

}  // namespace opkit
