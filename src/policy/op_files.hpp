#pragma once

#include "policy/reach.hpp"

namespace opkit {

/// The file that the op would run under this name.
std::optional<std::string> find_program_for(const Site& site, const Op& op, const std::string& name);

/// Digests, by relative path, of the workspace's files that decide what an op does: those that its `run`
/// names, and those that a known runner in it reads. A file that the op names in `write` is its output.
Json op_file_digests(const Site& site, const Op& op, const Reach& reach);

}  // namespace opkit
