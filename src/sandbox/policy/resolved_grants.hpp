#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "core/store/repository.hpp"
#include "opkit/op.hpp"
#include "sandbox/policy/secret_files.hpp"
#include "sandbox/policy/write_rules.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

struct PathGrant {
  std::string spelled;  ///< Absolute, but with its links still in.
  std::string path;     ///< Real.
  Access access = Access::read;
  bool beyond_defaults = false;  ///< Only such a grant needs trust, and only it lifts a guard.
  bool is_standing = false;      ///< The workspace's other ad hoc calls have it too.
};

/// An op's grants with every path resolved.
struct ResolvedGrants {
  std::optional<Repository> repository;
  std::vector<PathGrant> paths;
  SecretFiles secret_files;
  Strings asks;  ///< In plain words, all that goes beyond the defaults.

  bool writes_git = false;  ///< Without a grant, as an ad hoc command that may write the workspace does.

  [[nodiscard]] bool writes() const;
};

/// Refuses a workspace or a grant that no one may have.
Result<ResolvedGrants> resolve_grants(const Context& context, const Grants& grants);

/// The part of the rules that says which paths are protected by their names.
WriteRules naming_rules(const std::string& workspace, const std::optional<Repository>& repository);

/// A path as a manifest would spell it: relative to the workspace, or from `~`.
std::string spell_path(const Context& context, std::string_view path);

}  // namespace opkit
