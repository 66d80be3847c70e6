#pragma once

#include <optional>
#include <vector>

#include "features/changes/undo_plan.hpp"
#include "opkit/toolbox.hpp"
#include "sandbox/policy/resolved_grants.hpp"

// An undo writes with the user's rights, so an agent gets only one that its own grants could have written.
namespace opkit {

/// An agent's grants, one set for each kind of call that it can make. Unset for the user.
using UndoRights = std::optional<std::vector<ResolvedGrants>>;

/// Those of an agent in the shell: the standing grants.
Result<UndoRights> rights_of_shell(const Context& context);
/// Those of an agent that has only tools: what the ops may write that need no more trust.
Result<UndoRights> rights_of_ops(const Toolbox& toolbox);

/// The paths of the plan that lie beyond the rights.
Result<Strings> paths_beyond(const Context& context, const UndoRights& rights, const History& history,
                             const UndoPlan& plan);

/// The grants beyond the defaults that the calls wrote with. Nothing where an older opkit did not note them.
std::optional<Strings> lifted_in(const History& history);

}  // namespace opkit
