#pragma once

#include <cstdint>
#include <string_view>

// Looks at raw bytes, fast enough for a flood.
namespace opkit {

/// A place within the first word that may report a failure or a warning, or npos.
std::size_t find_alarm(std::string_view bytes);

}  // namespace opkit
