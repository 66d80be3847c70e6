#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "sandbox/process/child.hpp"

namespace opkit {

/// Their ids, as this process sees them. The supervisor is not one of them.
std::vector<pid_t> members_of(const Membership& call);
/// The memory and the number of a call's processes.
Ceilings measure_members(const Membership& call, std::uint64_t memory_ceiling);

/// Whether no thread of theirs is running, ready to run or waiting for a disk.
bool are_asleep(const Membership& call);

/// The bytes that a folder's files take up. Hard links share their file's bytes.
std::uint64_t measure_folder(const std::string& path);

}  // namespace opkit
