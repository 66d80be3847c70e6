#pragma once

#include <map>

#include "sandbox/policy/resolved_grants.hpp"

namespace opkit {

/// The file that the op would run under this name.
std::optional<std::string> find_program_for(const Context& context, const Op& op, const std::string& name);

/// One of the workspace's files that decide what an op does.
struct BoundFile {
  std::string path;     ///< Real.
  std::string stamp;    ///< From before it was read.
  std::string content;  ///< A digest.
};

struct BoundFiles {
  std::map<std::string, BoundFile> present;  ///< By path in the workspace.
  Strings absent;                            ///< Files that a runner would read if they appeared.

  /// As trust is stored.
  [[nodiscard]] Json digests(const std::string& workspace) const;
};

/// The files that the op's `run` names, and those that a known runner in it reads. A file that the op
/// names in `write` is its output.
Result<BoundFiles> find_bound_files(const Context& context, const Op& op,
                                    const ResolvedGrants& resolved_grants);

/// A file that is too large or may not be read is known by its stamp.
std::string content_digest(const std::string& path);

}  // namespace opkit
