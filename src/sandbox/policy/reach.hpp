#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/store/repository.hpp"
#include "core/store/site.hpp"
#include "opkit/op.hpp"
#include "sandbox/policy/secret_files.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

struct PathGrant {
  std::string spelled;  ///< Absolute, but with its links still in.
  std::string path;     ///< Real.
  Access access = Access::read;
  bool beyond_defaults = false;  ///< Only such a grant needs trust, and only it lifts a guard.
  bool is_file = false;          ///< What to create, if it is to be written and is missing.
  bool kind_is_guessed = false;  ///< It has no final "/", so only its name says which.
};

/// An op's grants with every path resolved.
struct Reach {
  std::optional<Repository> repository;
  std::vector<PathGrant> paths;
  SecretFiles secret_files;
  Strings asks;  ///< In plain words, all that goes beyond the defaults.

  [[nodiscard]] bool writes() const;
};

/// Refuses a workspace or a grant that no one may have.
Result<Reach> resolve_reach(const Site& site, const Grants& grants);

/// Whether a missing path of this name is made as a file. A final "/" in its grant overrules this.
bool is_file_name(std::string_view name);

/// A path as a manifest would spell it: relative to the workspace, or from `~`.
std::string spell_path(const Site& site, std::string_view path);

}  // namespace opkit
