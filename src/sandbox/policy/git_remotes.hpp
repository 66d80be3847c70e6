#pragma once

#include <optional>
#include <string>
#include <vector>

#include "opkit/op.hpp"
#include "sandbox/policy/git_settings.hpp"

// The remotes of the workspace's repository, as trust is bound to them.
namespace opkit {

struct RemoteAddress {
  std::string written;  ///< As a command reads it in the settings: without credentials.
  std::string url;      ///< After the user's `insteadOf` rules.
  std::string host;     ///< With its port, as a host list takes it.
  std::string site;     ///< Such as `https://example.org`. Empty for ssh.
};

struct GitRemote {
  std::string name;
  std::vector<RemoteAddress> fetch;
  std::vector<RemoteAddress> push;
  /// A token belongs to one site: that of `origin`, else of the first remote that has one.
  std::string token_site;

  /// What trust stores.
  [[nodiscard]] Json binding() const;
  /// What the user is asked.
  [[nodiscard]] std::string ask(const Op& op) const;
  [[nodiscard]] bool uses_ssh() const;
};

/// Those that are reached over HTTP or ssh.
std::vector<GitRemote> remotes_in(const std::vector<GitConfigEntry>& settings);
Result<std::vector<GitRemote>> current_remotes(const Context& context,
                                               const std::optional<Repository>& repository);

/// The checkout that git would use in `folder`, if that is `repository` or one of its linked worktrees.
std::optional<Repository> checkout_at(const std::string& folder, const std::optional<Repository>& repository);

}  // namespace opkit
