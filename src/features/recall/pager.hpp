#pragma once

#include <vector>

#include "core/store/saved_output.hpp"
#include "features/recall/recall.hpp"

namespace opkit {

/// The lines in the query's range. With `grep`, only those that match, each after its number.
Result<CallResult> page_lines(const std::vector<SavedPassage>& passages, const OutputQuery& query);

Result<CallResult> page_bytes(const std::vector<SavedPassage>& passages, const OutputQuery& query);

}  // namespace opkit
