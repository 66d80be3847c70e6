#pragma once

#include <string>

#include "core/base/files.hpp"

namespace opkit {

/// Whether this entry of an overlay's upper folder marks a deleted file or folder.
bool is_whiteout(const FileStatus& status);

/// Whether this folder in an overlay's upper folder was made anew, and so hides all of the real one.
Result<bool> is_opaque(const std::string& folder);

/// Copies the rest of one open file into another. False on failure, with the cause in errno.
bool copy_bytes(int from, int to);

}  // namespace opkit
