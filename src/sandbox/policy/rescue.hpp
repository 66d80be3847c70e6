#pragma once

#include <ctime>

#include "core/store/site.hpp"
#include "sandbox/process/child.hpp"

// A command's home and temporary folder go with its sandbox, so `mv notes.txt /tmp` would destroy the file.
namespace opkit {

/// The time that a file written now would get at the earliest.
timespec file_clock();

/// Saves in the state folder what may be the user's only copy. Returns a note on each.
Strings rescue(const Site& site, const std::vector<Leftover>& leftovers, const timespec& command_start,
               std::uint64_t most_bytes, const std::string& call_id);

}  // namespace opkit
