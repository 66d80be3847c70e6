#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/output/ranking.hpp"

namespace opkit {

/// The size of the cleaned stream; nothing where part of it is missing.
std::optional<std::size_t> whole_size(const Lines& stream);

/// The cleaned stream, whole if it fits `budget`. Else the best of its own lines, in order, with a marker
/// for each gap, after an outline or an index of errors where it has one. All of that counts toward the
/// budget.
std::string shorten(const Lines& stream, Focus focus, std::size_t budget);

/// Only the summary and the warnings, even of a stream that fits. Nothing unless it is a passing run.
std::optional<std::string> shorten_passing_run(const Lines& stream, std::size_t budget);

}  // namespace opkit
