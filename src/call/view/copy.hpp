#pragma once

#include <set>
#include <string>

#include "core/base/units.hpp"
#include "opkit/outcome.hpp"
#include "sandbox/process/policy.hpp"

namespace opkit {

inline constexpr std::uint64_t max_copied_bytes = 2 * gib;
inline constexpr std::size_t max_copied_entries = 200'000;

/// An earlier copy of the same files, which may be taken apart: moving is far quicker than copying.
struct SpentCopy {
  std::string root;               ///< Empty where there is none.
  std::set<std::string> touched;  ///< The originals whose copies have changed.
};

/// Copies what `policy` shows of `folder` to `target`, with modes and times, less what this user may not
/// read. A `.git` that the policy keeps from being written becomes a link. Past the limits nothing is copied.
Result<void> copy_folder(const std::string& folder, const Policy& policy, const std::string& target,
                         const SpentCopy& spent = {});

/// The same for a copy that will stand in the folder's own place. So links keep their text, `.git` is copied,
/// and an empty entry stands for each one that a rule hides.
Result<void> copy_to_cover(const std::string& folder, const Policy& policy, const std::string& target);

/// Writes a file that can be executed at once, even while other threads start processes.
Result<void> write_runnable(const std::string& path, std::string_view content, mode_t mode);

}  // namespace opkit
