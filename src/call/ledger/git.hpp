#pragma once

#include <optional>
#include <string>

#include "core/store/repository.hpp"
#include "opkit/op.hpp"
#include "sandbox/policy/helper.hpp"

namespace opkit {

/// The repository whose tree evidence is about: `own`, the workspace's. A workspace that has none gets an
/// empty one in the state folder, so that git can still list and hash its files.
Result<Repository> repository_for_evidence(const Context& context, const std::optional<Repository>& own);

/// The same, with the places that the catalog's trusted ops are granted.
Result<Repository> repository_for_evidence(const Context& context, const Catalog& catalog = {});

/// The submodule or nested repository whose root this is, if git can read it.
std::optional<Repository> repository_at(const std::string& root);

enum class GitSuccess : std::uint8_t {
  exit_zero,
  also_no_match,  ///< Exit code 1 too.
  no_complaint,   ///< git can exit with 0 after a filter has failed, or a file could not be written.
};

/// git's output, or `unavailable` with its complaint. It runs confined, with the user's ignore rules, filters
/// and line-end settings, and can write only to `call.write`. `call.argv` is what follows "git".
Result<std::string> git_output(const Context& context, const Repository& repository, HelperCall call,
                               GitSuccess success = GitSuccess::exit_zero);

/// Those of `paths` that the ignore rules match. Each path ends in a NUL, in the answer too.
Result<std::string> ignored_among(const Context& context, const Repository& repository,
                                  const std::string& paths);

/// git's hash of each file. `call.argv` are options of `hash-object`.
Result<Strings> hash_paths(const Context& context, const Repository& repository, HelperCall call,
                           const Strings& paths);

/// The commit that `revision` names; `not_found` where it names none.
Result<std::string> resolve_commit(const Context& context, const Repository& repository,
                                   const std::string& revision);

}  // namespace opkit
