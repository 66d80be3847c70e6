#pragma once

#include "call/settings.hpp"
#include "features/changes/undo_rights.hpp"

namespace opkit {

/// Gives each path that the calls changed its earlier state, or only says so in a dry run. It is a call of
/// its own, with a record and a journal. A dry run gives a `fingerprint`; with that as `expected`, an undo
/// does the same or nothing.
CallResult undo_changes(const Context& context, ChangeQuery query, const UndoRights& rights,
                        const CallSettings& settings, const std::optional<std::string>& expected);

}  // namespace opkit
