#pragma once

#include <string>

#include "core/store/context.hpp"

// The bounds on what the state folder holds. What cannot be removed now waits for the next time.
namespace opkit {

/// Once an hour, trims this workspace's caches and transcripts. Once a day, frees what unused and removed
/// workspaces have left. At other times it costs one look-up.
void keep_state_bounded(const Context& context);

/// Removes the oldest lists of files in `evidence_folder` beyond their bound, but never the newest.
/// The caller holds that folder's lock.
void trim_evidence_trees(const std::string& evidence_folder);

}  // namespace opkit
