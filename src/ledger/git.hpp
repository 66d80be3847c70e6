#pragma once

#include <optional>
#include <string>

#include "policy/helper.hpp"
#include "store/repository.hpp"

namespace opkit {

/// The repository whose tree evidence is about. A workspace that has none gets an empty one in the state
/// folder, so that git can still list and hash its files.
Result<Repository> repository_for_evidence(const Site& site);

/// git's output, or `unavailable` with its complaint. It runs confined, with the user's ignore rules and
/// line-end settings, and can write only to `call.write`. `call.argv` is what follows "git".
Result<std::string> git_output(const Site& site, const Repository& repository, HelperCall call);

/// The commit that `revision` names; `not_found` where it names none.
Result<std::string> resolve_commit(const Site& site, const Repository& repository,
                                   const std::string& revision);

}  // namespace opkit
