#pragma once

#include "call/settings.hpp"
#include "features/changes/undo_rights.hpp"

namespace opkit {

/// Gives each path that the calls changed its earlier state, or only says so in a dry run. It is a call of
/// its own, with a record and a journal.
CallResult undo_changes(const Context& context, ChangeQuery query, const UndoRights& rights,
                        const CallSettings& settings);

}  // namespace opkit
