#pragma once

#include "sandbox/journal/journal.hpp"

namespace opkit {

/// Counts a journal that has just been stored, and now and then removes what is past the bounds.
void note_journal(const Context& context, const Journal& journal);

/// The first write of the latest call whose whole journal has been removed, if any has.
std::optional<WallTime> latest_removed_journal(const Context& context);

}  // namespace opkit
