#pragma once

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace opkit {

/// What follows `#!` at the start of a file, as the kernel splits it: an interpreter, and at most one
/// argument. Empty for any other file.
Strings script_line(const Fd& file);

}  // namespace opkit
