#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/output/ranking.hpp"

namespace opkit {

/// The size of the cleaned stream; nothing where part of it is missing.
std::optional<std::size_t> whole_size(const Lines& stream);

/// The cleaned stream, whole if it fits `budget`. Else the best of its own lines, in order, with a marker
/// for each gap; the markers count toward the budget.
std::string shorten(const Lines& stream, Focus focus, std::size_t budget);

}  // namespace opkit
