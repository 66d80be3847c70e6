#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "core/store/context.hpp"

namespace opkit {

/// OPKIT_KEEP_BYTES and OPKIT_KEEP_FOR.
struct Retention {
  std::uint64_t bytes;
  std::chrono::milliseconds age;
};

/// Removes from a folder what is past the bounds.
using Sweeper = std::function<void(const std::string& folder, const Retention& retention)>;

/// Counts what has just been kept in a folder, and sweeps it once enough of that or of time has gone by.
void note_kept(const Context& context, const std::string& folder, std::uint64_t bytes,
               const Sweeper& sweeper);

/// One for all workspaces, so that one bound holds for them all.
std::string saved_output_folder(const Context& context);

/// Counts a run's saved output. Once enough of it or of time has gone by, removes the oldest runs until
/// the rest is within OPKIT_KEEP_BYTES and OPKIT_KEEP_FOR.
void note_saved(const Context& context, std::uint64_t bytes);

/// The same clean-up, if it is due, for when nothing new is saved. `bad_config` for a wrong setting.
Result<void> expire_saved_output(const Context& context);

/// The bytes that one workspace's caches may hold: OPKIT_KEEP_CACHE.
Result<std::uint64_t> cache_allowance(const Context& context);

}  // namespace opkit
