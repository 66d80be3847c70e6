#pragma once

#include <string_view>

#include "core/base/files.hpp"

namespace opkit {

/// A file without a name that starts as `content`, and to which every write appends. Programs inherit it,
/// under the first free number from `lowest` on. Empty on failure.
Fd inheritable_memory_file(std::string_view content, int lowest);

}  // namespace opkit
