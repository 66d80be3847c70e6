#pragma once

#include <set>
#include <string>

#include "core/base/units.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

inline constexpr std::uint64_t max_copied_bytes = 2 * gib;
inline constexpr std::size_t max_copied_entries = 200'000;

/// An earlier copy of the same files, which may be taken apart: moving is far quicker than copying.
struct SpentCopy {
  std::string root;               ///< Empty where there is none.
  std::set<std::string> touched;  ///< Relative paths that no longer hold what they did.
};

/// Copies what `policy` shows of `workspace` to the new folder `target`, with modes and times. A `.git`
/// that it does not let a command write becomes a link. Past the limits nothing is copied.
Result<void> copy_workspace(const std::string& workspace, const Policy& policy, const std::string& target,
                            const SpentCopy& spent = {});

/// Writes a file that can be executed at once, even while other threads start processes.
Result<void> write_runnable(const std::string& path, std::string_view content, mode_t mode);

}  // namespace opkit
