#pragma once

#include <cstddef>

#include "core/output/masker.hpp"
#include "core/store/context.hpp"
#include "opkit/call.hpp"
#include "sandbox/journal/journal.hpp"

namespace opkit {

/// Puts what a finished journal holds into a result: the list, in at most `budget` bytes and with what is
/// worth most first; the way to undo it, if a source was lost; and a note on what could not be saved.
void report_changes(const Context& context, const Journal& journal, const Masker& masker, std::size_t budget,
                    CallResult& result);

}  // namespace opkit
