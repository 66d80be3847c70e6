#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "sandbox/process/child.hpp"

namespace opkit {

/// The memory and the number of all descendants of `root`.
Ceilings measure_descendants(pid_t root, std::uint64_t memory_ceiling);

/// Whether no thread of any descendant of `root` is running, ready to run or waiting for a disk.
bool descendants_asleep(pid_t root);

/// The bytes that a folder's files take up. Hard links share their file's bytes.
std::uint64_t measure_folder(const std::string& path);

}  // namespace opkit
