#pragma once

#include "call/settings.hpp"
#include "core/output/masker.hpp"
#include "features/changes/history.hpp"

namespace opkit {

/// For a viewer, which gets a few files at a time as `data`, those that git ignores too.
struct FilePage {
  std::size_t first = 1;
  std::string named;  ///< Only files whose path holds this, in any case.
};

/// What the calls changed, as output with the usual bound. It shows nothing that a command could
/// not read, and masks `secrets` beside the stored ones and the caller's tokens.
Result<CallResult> diff_changes(const Context& context, const ChangeQuery& query, const Secrets& secrets,
                                const CallSettings& settings, const std::optional<FilePage>& page);

}  // namespace opkit
