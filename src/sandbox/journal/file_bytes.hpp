#pragma once

#include <string>

namespace opkit {

/// Copies the rest of a regular file, sharing its blocks where the file system can. False on failure, with
/// the cause in errno.
bool copy_file_bytes(int from, int to);

/// False too where either cannot be read.
bool have_same_bytes(const std::string& one, const std::string& other);

}  // namespace opkit
