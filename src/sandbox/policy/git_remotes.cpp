#include "sandbox/policy/git_remotes.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "core/op/hosts.hpp"

namespace opkit {
namespace {

using GitEntries = std::vector<GitConfigEntry>;

// The NAME of `section.NAME.field`.
std::optional<std::string> subsection_of(const std::string& key, std::string_view section,
                                         std::string_view field) {
  if (key.size() <= section.size() + field.size() || !key.starts_with(section) || !key.ends_with(field))
    return std::nullopt;
  return key.substr(section.size(), key.size() - section.size() - field.size());
}

std::optional<std::string> rewritten_url(const GitEntries& settings, const std::string& url,
                                         std::string_view rule) {
  std::optional<std::string> rewritten;
  std::size_t longest = 0;
  for (const auto& entry : settings) {
    const auto base = subsection_of(entry.key, "url.", rule);
    if (!base || !url.starts_with(entry.value) || (rewritten && entry.value.size() <= longest)) continue;
    longest = entry.value.size();
    rewritten = *base + url.substr(longest);
  }
  return rewritten;
}

std::string without_user_info(std::string url) {
  static const RE2 user_info(R"((?i)^(https?://)[^/]*@)");
  RE2::Replace(&url, user_info, R"(\1)");
  return url;
}

// The forms are strict, so that git, curl and ssh cannot find another host in one, nor a person misread it.
std::optional<RemoteAddress> address_of(const std::string& written, const std::string& url) {
  static const RE2 with_scheme(
      R"(((https?|ssh)://(?:\w[\w.-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\])(:\d+)?)(?:/[\w./~%+=,-]*)?)");
  static const RE2 like_scp(R"((?:\w[\w.-]*@)?(\w[\w.-]*):(?:/?[\w.~][\w./~%+=,-]*))");
  RemoteAddress address{without_user_info(written), without_user_info(url)};
  std::string scheme = "ssh";
  std::string port;
  if (!RE2::FullMatch(address.url, with_scheme, &address.site, &scheme, &address.host, &port)) {
    if (!RE2::FullMatch(address.url, like_scp, &address.host)) return std::nullopt;
  }
  if (scheme == "ssh") address.site.clear();
  static const std::map<std::string, std::string> usual{{"http", ":80"}, {"https", ":443"}, {"ssh", ":22"}};
  address.host += port.empty() ? usual.at(scheme) : port;
  return parse_host_rule(address.host) ? std::optional(std::move(address)) : std::nullopt;
}

std::optional<GitRemote> remote_named(const GitEntries& settings, const std::string& name) {
  GitRemote remote{name};
  const bool has_push_url = !git_config_value(settings, "remote." + name + ".pushurl").empty();
  bool is_usable = true;
  const auto add = [&](std::vector<RemoteAddress>& to, const std::string& written, const std::string& url) {
    auto address = address_of(written, url);
    if (address) to.push_back(std::move(*address));
    is_usable &= address.has_value();
  };
  for (const auto& [scope, file, key, value] : settings) {
    const bool is_push_url = key == "remote." + name + ".pushurl";
    if (!is_push_url && key != "remote." + name + ".url") continue;
    const std::string url = rewritten_url(settings, value, ".insteadof").value_or(value);
    add(is_push_url ? remote.push : remote.fetch, value, url);
    if (!has_push_url)
      add(remote.push, value, rewritten_url(settings, value, ".pushinsteadof").value_or(url));
  }
  return is_usable ? std::optional(std::move(remote)) : std::nullopt;
}

Strings urls_of(const std::vector<RemoteAddress>& addresses) {
  Strings urls;
  for (const auto& address : addresses) urls.push_back(address.url);
  return urls;
}

Strings sites_of(const GitRemote& remote) {
  Strings sites;
  for (const auto* addresses : {&remote.push, &remote.fetch}) {
    for (const auto& address : *addresses) sites.push_back(address.site);
  }
  return sites;
}

}  // namespace

Json GitRemote::binding() const {
  return {{"fetch", urls_of(fetch)}, {"push", urls_of(push)}, {"token_site", token_site}};
}

std::string GitRemote::ask(const Op& op) const {
  std::string text = fmt::format("use the remote {} at {}", printable(name), join(urls_of(fetch), " and "));
  if (urls_of(push) != urls_of(fetch)) text += ", pushing to " + join(urls_of(push), " and ");
  if (op.remotes != RemoteAccess::reach) return text;
  if (!token_site.empty() && !op.grants.secrets.empty()) text += ", with " + op.grants.secrets[0];
  return uses_ssh() ? text + ", with your ssh agent" : text;
}

bool GitRemote::uses_ssh() const { return std::ranges::count(sites_of(*this), "") > 0; }

std::vector<GitRemote> remotes_in(const std::vector<GitConfigEntry>& settings) {
  std::vector<GitRemote> remotes;
  for (const auto& entry : settings) {
    const auto name = subsection_of(entry.key, "remote.", ".url");
    if (!name || !is_utf8(*name) || std::ranges::count(remotes, *name, &GitRemote::name) > 0) continue;
    if (auto remote = remote_named(settings, *name))
      remotes.insert(*name == "origin" ? remotes.begin() : remotes.end(), std::move(*remote));
  }
  std::string token_site;
  for (auto& remote : remotes) {
    for (const auto& site : sites_of(remote)) {
      if (token_site.empty()) token_site = site;
      if (site == token_site) remote.token_site = site;
    }
  }
  return remotes;
}

Result<std::vector<GitRemote>> current_remotes(const Context& context,
                                               const std::optional<Repository>& repository) {
  if (!repository || repository->git_dir.empty()) return {};
  return read_git_config(context, repository).map(remotes_in);
}

std::optional<Repository> checkout_at(const std::string& folder,
                                      const std::optional<Repository>& repository) {
  auto found = find_repository(folder);
  if (!repository || repository->git_dir.empty() || !found) return std::nullopt;
  if (found->root == repository->root) return repository;
  const bool is_linked = found->common_dir == repository->common_dir && !found->git_dir.empty() &&
                         parent_of(found->git_dir) == repository->common_dir + "/worktrees";
  return is_linked ? found : std::nullopt;
}

}  // namespace opkit
