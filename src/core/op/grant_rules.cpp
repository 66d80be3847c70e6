#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "core/op/credentials.hpp"
#include "core/op/hosts.hpp"
#include "core/op/rules.hpp"

namespace opkit {
namespace {

std::optional<Flaw> find_variable_name_flaw(const char* key, std::string_view name) {
  const bool well_formed =
      !name.empty() && (name.front() < '0' || name.front() > '9') &&
      lower_case(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  if (well_formed) return std::nullopt;
  // What follows an equals sign may be a secret.
  const auto equals = name.find('=');
  const auto shown =
      equals == std::string_view::npos ? std::string(name) : fmt::format("{}=...", name.substr(0, equals));
  return Flaw{key, in_quotes(shown) + " is not a variable name",
              "give the name alone: letters, digits and '_', not starting with a digit"};
}

std::optional<Flaw> find_granted_paths_flaw(const char* key, const Strings& paths) {
  for (const auto& path : paths) {
    if (path.empty() || has_nul(path) || (path.starts_with('~') && path != "~" && !path.starts_with("~/"))) {
      return Flaw{key, in_quotes(path) + " is not a path",
                  "give one that is absolute, relative to the workspace, or starts with ~/"};
    }
  }
  return std::nullopt;
}

std::optional<Flaw> find_network_flaw(const Grants& grants) {
  if (grants.network && !grants.hosts.empty()) {
    return Flaw{"network", "both the whole network and a list of hosts are granted", "keep one of them"};
  }
  for (const auto& host : grants.hosts) {
    if (parse_host_rule(host)) continue;
    return Flaw{
        "network", in_quotes(host) + " is not a host",
        "write it as example.org, *.example.org, 127.0.0.1:8080 or [::1]:8080, with no scheme or path"};
  }
  return std::nullopt;
}

std::optional<Flaw> find_passed_names_flaw(const Grants& grants) {
  for (const auto& name : grants.secrets) {
    if (auto flaw = find_variable_name_flaw("secrets", name)) return flaw;
  }
  const std::set<std::string_view> secrets(grants.secrets.begin(), grants.secrets.end());
  for (const auto& name : grants.pass_env) {
    if (auto flaw = find_variable_name_flaw("pass_env", name)) return flaw;
    if (secrets.contains(name)) {
      return Flaw{"pass_env", in_quotes(name) + " is also a secret", "keep it under secrets alone"};
    }
    if (looks_like_credential(name)) {
      return Flaw{"pass_env", in_quotes(name) + " looks like a credential, and would not be masked in output",
                  "name it under secrets (--secret on the command line)"};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Flaw> find_flaw(const Grants& grants) {
  if (grants.effect == Effect::read && !grants.write.empty()) {
    return Flaw{"write", "paths to write are given, but the effect is read",
                R"(set effect = "write" or "destructive", or remove the paths)"};
  }
  if (auto flaw = find_granted_paths_flaw("write", grants.write)) return flaw;
  if (auto flaw = find_granted_paths_flaw("read", grants.read)) return flaw;
  if (auto flaw = find_granted_paths_flaw("sockets", grants.sockets)) return flaw;
  if (auto flaw = find_network_flaw(grants)) return flaw;
  return find_passed_names_flaw(grants);
}

std::optional<Flaw> find_env_flaw(const Op& op) {
  for (const auto& [name, value] : op.env) {
    if (auto flaw = find_variable_name_flaw("env", name)) return flaw;
    if (has_nul(value)) return Flaw{"env." + name, "it holds a NUL byte", "remove it"};
  }
  for (const auto* names : {&op.grants.pass_env, &op.grants.secrets}) {
    for (const auto& name : *names) {
      if (!op.env.contains(name)) continue;
      return Flaw{"env." + name, in_quotes(name) + " is both fixed and passed in", "keep one of them"};
    }
  }
  return std::nullopt;
}

}  // namespace opkit
