#pragma once

#include <cstddef>

#include "core/output/masker.hpp"
#include "core/store/context.hpp"
#include "opkit/call.hpp"
#include "sandbox/journal/journal.hpp"

namespace opkit {

ChangeKind kind_of_change(const JournalEntry& entry);
/// A folder that came or went is listed only if nothing in it is. The entries are sorted by path.
bool is_implied_folder(const JournalEntry& entry, const std::vector<JournalEntry>& entries);

/// In at most `budget` bytes, with what is worth most first. git's own files count as the one path `.git`.
Changes list_changes(const Context& context, const std::vector<JournalEntry>& entries, const Masker& masker,
                     std::size_t budget);
/// Adds a note on what could not be saved.
void note_unsaved(const Context& context, const Journal& journal, const Masker& masker, CallResult& result);

/// Puts both into a result, and says there if a source was lost.
void report_changes(const Context& context, const Journal& journal, const Masker& masker, std::size_t budget,
                    CallResult& result);

}  // namespace opkit
